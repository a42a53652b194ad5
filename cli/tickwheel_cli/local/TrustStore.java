import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.security.KeyStore;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.util.Collections;
import java.util.List;

/** Usage: java TrustStore.java STORE PEM... Writes a store of Java's own authorities and those in the PEM files. */
class TrustStore {
    public static void main(String[] arguments) throws Exception {
        // Unlike PKCS12, a JKS store can be read without its password.
        var store = KeyStore.getInstance("JKS");
        store.load(null, null);
        var builtIn = KeyStore.getInstance(new File(System.getProperty("java.home"), "lib/security/cacerts"), (char[]) null);
        for (var alias : Collections.list(builtIn.aliases())) {
            store.setCertificateEntry(alias, builtIn.getCertificate(alias));
        }
        for (var path : List.of(arguments).subList(1, arguments.length)) {
            try (var pem = new FileInputStream(path)) {
                for (var certificate : CertificateFactory.getInstance("X.509").generateCertificates(pem)) {
                    if (store.getCertificateAlias(certificate) == null) {
                        store.setCertificateEntry("system-" + store.size(), certificate);
                    }
                }
            } catch (IOException | CertificateException notCertificates) {
                // The system's directory of authorities holds other files too.
            }
        }
        try (var output = new FileOutputStream(arguments[0])) {
            store.store(output, "changeit".toCharArray());
        }
    }
}
