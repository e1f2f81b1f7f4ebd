FROM python:3.11-slim-bookworm

# 999 is the postgres image's user too, so that it can read the password file that we make.
RUN useradd --uid 999 --create-home fleetlens \
    && install --directory --owner fleetlens --mode 700 /data /secrets \
    && apt-get update \
    && apt-get install --yes --no-install-recommends mosquitto \
    && rm -rf /var/lib/apt/lists/*

COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt '/src[postgres]' && rm -rf /src

USER fleetlens
WORKDIR /home/fleetlens
ENV FLEETLENS_DATA=/data
ENTRYPOINT ["fleetlens"]
CMD ["serve"]
