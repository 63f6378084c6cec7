# One image for `hardwon serve` and `hardwon worker`. It has not been built or run: see docs/deployment.md.
FROM python:3.11-slim

# Only the installed package stays in the image.
RUN --mount=type=bind,target=/source \
    cp -r /source /tmp/source \
    && pip install --no-cache-dir --constraint /tmp/source/constraints.txt "/tmp/source[server,postgres]" \
    && rm -r /tmp/source

RUN useradd --system --uid 10001 --create-home hardwon && install -d -o hardwon /data /models
USER hardwon
ENV HARDWON_HOME=/data HF_HOME=/models HARDWON_HOST=0.0.0.0

# The embedding model is part of the image, so that no container has to download it.
RUN python -c "from hardwon.providers.embedding import OnnxEmbedder; OnnxEmbedder().load(download=True)"

# Holds the SQLite store, if no HARDWON_DATABASE_URL is set.
VOLUME /data
EXPOSE 8765
ENTRYPOINT ["hardwon"]
CMD ["serve"]
