# One image for every service. From the repository's root: docker build -f infra/Dockerfile -t tickwheel:0.2.0 .
FROM python:3.12-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY shared shared
COPY services services
COPY cli cli
RUN python -m venv /opt/tickwheel \
    && /opt/tickwheel/bin/pip install --no-cache-dir --constraint constraints.txt '.[grpc,otel]'

FROM python:3.12-slim
# tini reaps the processes that a job's command leaves behind.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home tickwheel
COPY --from=build /opt/tickwheel /opt/tickwheel
ENV PATH=/opt/tickwheel/bin:$PATH PYTHONUNBUFFERED=1
# --app is imported from here.
WORKDIR /app
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 8080
ENTRYPOINT ["tini", "--", "tickwheel"]
CMD ["--help"]
