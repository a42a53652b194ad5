"""A browser tab on the dashboard, which notes everything that no page should do."""

from playwright.sync_api import Browser, expect

from tests.harness import PATIENCE

# A name that would run a script if a page took it for HTML.
MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)>"


class Tab:
    def __init__(self, browser: Browser, url, beside=None, **options):
        """A tab that is opened `beside` another shares its cookies."""
        self.url = url
        self.context = (
            beside.context
            if beside
            else browser.new_context(**{"timezone_id": "Asia/Tokyo", "locale": "en-US", **options})
        )
        self.context.set_default_timeout(PATIENCE * 1000)
        self.page = self.context.new_page()
        self.main = self.page.get_by_role("main")
        self.rows = self.page.locator("tbody tr")
        self.problems = []
        # Chromium logs each refused or failed request, so a test that causes one says so here.
        self.expected_failures = []
        self.page.on("console", self._note_message)
        self.page.on("pageerror", lambda error: self.problems.append(f"uncaught: {error}"))
        self.page.on("dialog", lambda dialog: (self.problems.append(f"script ran: {dialog.message}"), dialog.dismiss()))
        self.page.on("request", self._note_request)

    def sign_in(self, key):
        """Without the form, which has its own tests."""
        assert self.context.request.post(f"{self.url}/dashboard/sign-in", headers={"Authorization": f"Bearer {key}"}).ok

    def visit(self, path, title=None):
        self.page.goto(f"{self.url}/#/{path}")
        if title:
            expect(self.page.get_by_role("heading", level=1)).to_have_text(title)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def answer(self, verb):
        self.page.get_by_role("dialog").get_by_role("button", name=verb, exact=True).click()

    def expect_toast(self, text):
        expect(self.page.get_by_role("status")).to_contain_text(text)

    def _note_message(self, message):
        if message.type in ("error", "warning") and not any(each in message.text for each in self.expected_failures):
            self.problems.append(f"console: {message.text} ({message.location['url']})")

    def _note_request(self, request):
        # A date field draws its own icon from a data: URL.
        if not request.url.startswith((f"{self.url}/", "data:")):
            self.problems.append(f"left the planner: {request.url}")
