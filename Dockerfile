# The job with its model, so that a pod downloads nothing. `make image` builds and tests it.
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY . .
# What only a compiler, a type checker or a library's own tests need is left out, and so is Arrow Flight.
RUN python -m venv --without-pip /opt/openworld \
    && python -m pip --python /opt/openworld/bin/python install --no-cache-dir --constraint constraints.txt . \
    && cd /opt/openworld/lib/python3*/site-packages \
    && find . -type d -name tests -prune -exec rm -r {} + \
    && find . -type f \( -name '*.pyi' -o -name '*.pyx' -o -name '*.pxd' -o -name '*.h' -o -name '*.a' \) -delete \
    && rm -rf pyarrow/*flight* pyarrow/src onnx/backend/test onnxruntime/transformers
# The default model, at the revision that openworld pins.
RUN /opt/openworld/bin/python -P -c "import shutil, sys; \
from openworld.flows.embedding import hub; \
shutil.copytree(hub.onnx_folder(hub.DEFAULT_MODELS['onnx']), sys.argv[1])" /opt/model
RUN chmod -R a+rX /opt/model

FROM ${BASE}
COPY --from=build /opt/model /opt/model
COPY --from=build /opt/openworld /opt/openworld
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/openworld openworld
ENV PATH=/opt/openworld/bin:$PATH
ENV OPENWORLD_EMBEDDING_MODEL=/opt/model
ENV OPENWORLD_STATE=/var/lib/openworld/state
ENV HF_HUB_OFFLINE=1
# ONNX Runtime reports to its makers unless told not to.
ENV ORT_DISABLE_TELEMETRY=1
# A number, which lets Kubernetes verify runAsNonRoot.
USER 10001:10001
WORKDIR /var/lib/openworld
ENTRYPOINT ["openworld"]
CMD ["--help"]
