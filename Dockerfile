# The job with its two models, so that a pod downloads nothing. `make image` builds and tests it.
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
# The two default models, at the revisions that openworld pins, each with its graph in 8 bits.
# With that graph the multilingual model's 470 MB of weights are not needed.
RUN XDG_CACHE_HOME=/opt/cache /opt/openworld/bin/python -P -c "from openworld.flows.embedding import *; \
from openworld.flows.embedding import hub; from openworld.schemas.config import EmbeddingConfig; \
both = choose_pipelines(settings := EmbeddingConfig()); \
[load_models(settings)(each, ['hello']) for each in (both.usual, both.multilingual)]; \
weights = hub.weights(both.multilingual.model); weights.resolve().unlink(); weights.unlink(missing_ok=True)" \
    && rm -rf /opt/cache/huggingface/xet && chmod -R a+rX /opt/cache

FROM ${BASE}
COPY --from=build /opt/cache /opt/cache
COPY --from=build /opt/openworld /opt/openworld
# State may record the English model as the folder /opt/model.
RUN ln -s /opt/cache/huggingface/hub/models--Xenova--all-MiniLM-L6-v2/snapshots/* /opt/model \
    && useradd --uid 10001 --user-group --create-home --home-dir /var/lib/openworld openworld
ENV PATH=/opt/openworld/bin:$PATH
ENV XDG_CACHE_HOME=/opt/cache
ENV OPENWORLD_STATE=/var/lib/openworld/state
ENV HF_HUB_OFFLINE=1
# ONNX Runtime reports to its makers unless told not to.
ENV ORT_DISABLE_TELEMETRY=1
# A number, which lets Kubernetes verify runAsNonRoot.
USER 10001:10001
WORKDIR /var/lib/openworld
ENTRYPOINT ["openworld"]
CMD ["--help"]
