# Kafka, PostgreSQL, the job and the dashboard on one machine, to try. See docs/guide/deploy.md.
name: openworld

x-openworld: &openworld
  image: openworld:0.1.0
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  restart: unless-stopped

x-store: &store
  # The database has no published port, which is why this password may stand here.
  OPENWORLD_STORE_URL: postgresql://openworld:openworld@postgres:5432/openworld

services:
  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: [kafka:/var/lib/kafka/data]
    restart: unless-stopped

  topic:
    image: apache/kafka:4.1.0
    entrypoint: /opt/kafka/bin/kafka-topics.sh
    # It waits a minute for the broker.
    command: [--bootstrap-server, "kafka:19092", --create, --if-not-exists, --topic, outcomes]
    depends_on: [kafka]

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: openworld
      POSTGRES_PASSWORD: openworld
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, openworld]  # while it sets up, it has no TCP
      interval: 2s
      retries: 30
    restart: unless-stopped

  job:
    <<: *openworld
    command: [run, "kafka://kafka:19092/outcomes", --follow]
    environment: *store
    volumes: [state:/var/lib/openworld]
    stop_grace_period: 1m  # to save its last snapshot
    depends_on:
      postgres: {condition: service_healthy}
      topic: {condition: service_completed_successfully}

  dashboard:
    <<: *openworld
    command: [serve, --no-job, --host=0.0.0.0, --port=8765]
    environment:
      <<: *store
      OPENWORLD_STATE: /tmp/state  # never made: the state is the job's
      OPENWORLD_SERVER_TRIAGE_TOKEN: ${DASHBOARD_TOKEN:?set it to at least 16 random characters}
    ports: ["127.0.0.1:8765:8765"]
    depends_on:
      postgres: {condition: service_healthy}

volumes:
  kafka:
  postgres:
  state:
