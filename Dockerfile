FROM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /callengine ./cmd/callengine
# Silero VAD 6.3, MIT-licensed, so that a container has nothing to fetch.
ADD --checksum=sha256:f6f4407b41e05e277e7f5cfd9b9ae957b1dfe763c6076a934734c0b448e09b31 --chmod=644 \
  https://raw.githubusercontent.com/snakers4/silero-vad/57053ec6ef95ab4704d380e3ff5b98c2f093586c/src/silero_vad/data/silero_vad.onnx /silero_vad.onnx

# Alpine brings the certificates for model providers, and wget for the health check.
FROM alpine:3.22
COPY --from=build /callengine /usr/local/bin/callengine
COPY --from=build /silero_vad.onnx /usr/local/share/silero_vad.onnx
ENV CALLENGINE_VOICE_MODEL=/usr/local/share/silero_vad.onnx
USER 65532:65532
# Off loopback the server needs CALLENGINE_API_KEY, and says so if it is missing.
ENV CALLENGINE_LISTEN=:8080
EXPOSE 8080/tcp 8080/udp
HEALTHCHECK --interval=10s --timeout=3s --start-period=5s \
  CMD ["wget", "-q", "-O", "/dev/null", "http://127.0.0.1:8080/healthz"]
ENTRYPOINT ["callengine"]
CMD ["serve"]
