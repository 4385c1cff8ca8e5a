# From the repository's root: docker build -f deploy/Dockerfile -t shardwise .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -tags noengine -trimpath \
    -ldflags "-s -w -X shardwise/internal/launch.release=$VERSION" -o /shardwise .

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /shardwise /usr/bin/shardwise
EXPOSE 8123 9000 9363
ENTRYPOINT ["/usr/bin/shardwise"]
CMD ["serve", "--config", "/etc/shardwise/config.yaml"]
