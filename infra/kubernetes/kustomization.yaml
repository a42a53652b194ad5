# Redis, Kafka and the Secrets tickwheel and tickwheel-admin are yours to provide. See docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - planner.yaml
  - dispatcher.yaml
  - executor.yaml
images:
  # Add newName: where you pushed the image.
  - name: tickwheel
    newTag: 0.2.0
configMapGenerator:
  # Its name changes with its content, which restarts the pods.
  - name: tickwheel
    literals:
      - TICKWHEEL_KAFKA_BOOTSTRAP=kafka:9092
