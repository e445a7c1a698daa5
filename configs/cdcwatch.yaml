# Every key of cdcwatch's config. Only connect and clusters are required.
# docs/config.md has the defaults, the limits and the MySQL grants.

mode: observe                  # observe: look and alert; heal: also move connectors; repair: also edit their configs
listen: 127.0.0.1:9877         # the page, the API and the metrics
state_dir: /var/lib/cdcwatch   # moves under way, holds, history, undelivered alerts, the control socket
interval: 250ms                # between two looks at a cluster, or two pulses while it is at rest

api:
  web_config: /etc/cdcwatch/web.yaml    # TLS and basic authentication, as for Prometheus's exporters
  token_file: /etc/cdcwatch/api.token   # without a token, the listener takes no commands

history:                       # the oldest records go first
  max_age: 720h
  max_mb: 16

hooks:                         # a program and its arguments; it gets JSON on standard input
  before_move: [/usr/local/bin/change-freeze, --check]   # a failure vetoes the move
  after_move: [/usr/local/bin/note-move]
  timeout: 10s

dns:
  servers: [10.0.0.2:53]       # use those that the Connect workers use

moves:                         # per connector; a failover renews the budget
  budget: 5
  window: 1h

retry:                         # the pause doubles from base up to cap
  base: 250ms
  cap: 30s
  attempts: 5

connect:
  - name: main
    urls: [https://connect-1:8083, https://connect-2:8083]   # workers of one cluster
    name_cache: 30s            # the workers' networkaddress.cache.ttl
    max_moves: 20              # how many connectors are moved at once
    user: cdcwatch             # basic authentication
    password_file: /etc/cdcwatch/connect.pass
    # For a bearer token, replace user and password_file with one of:
    # token: text
    # token_file: /etc/cdcwatch/connect.token
    # token_env: CONNECT_TOKEN
    tls:
      ca_file: /etc/cdcwatch/ca.pem
      cert_file: /etc/cdcwatch/client.pem    # with key_file, for mutual TLS
      key_file: /etc/cdcwatch/client.key
      server_name: connect.internal          # if the certificate names another host
      insecure_skip_verify: false
    kafka:                     # the workers' brokers; docs/config.md has the ACLs
      brokers: [kafka-1:9093]
      sasl: scram-sha-512
      user: cdcwatch
      password_env: KAFKA_PASSWORD
      tls: {}                  # TLS with the system's certificate authorities
      topics: [audit, billing.*]       # to watch besides the connectors' topics
      config_topic: connect-configs    # the workers' own; found by their records unless named
      offset_topic: connect-offsets
      status_topic: connect-status

clusters:
  - name: orders
    master: orders-master.db.internal:3306   # the names that move in a failover
    replica: orders-slave.db.internal:3306
    hosts: [db1:3306, db2:3306]              # for hosts that no name or replica leads to
    max_lag: 60s               # a replica that stays further behind is not healthy
    user: cdcwatch
    password_file: /etc/cdcwatch/mysql.pass
    # Or one of:
    # password: "text"
    # password_env: MYSQL_PASSWORD
    tls:
      ca_file: /etc/cdcwatch/ca.pem
    readers:                   # Debezium Server, Maxwell, Canal and the like
      - name: maxwell
        user: maxwell          # its MySQL user
        dials: orders-master.db.internal
        restart: [systemctl, restart, maxwell]   # without it, it is only watched

connectors:                    # connectors are discovered; these entries only override
  - match: orders-*
    attach: replica_preferred
    mode: heal
  - match: orders-audit
    managed: true              # Strimzi or GitOps would undo a stop
    waive: [filters]           # gates to pass over, at the risk that each one names
    hostname: orders-slave.db.internal   # what its ${...} placeholders stand for
    port: 3306
    user: debezium
  - match: scratch-*
    ignore: true

redis:                         # may stand alone, without connect and clusters; see docs/redis.md
  - name: events
    primary: events.cache.internal:6379      # the name that follows the master
    nodes: [cache1:6379, cache2:6379]
    user: cdcwatch
    password_file: /etc/cdcwatch/redis.pass
    tls: {}
    expect:                    # the least subscribers, where messages arrive
      - {channel: orders, min: 2}
      - {shard_channel: stock}
      - {client: billing-*, user: billing}
    read_from: replica_preferred
    reconnects: [orders-*]     # clients that resubscribe when cut; heal mode cuts no other
    mode: heal
    probe: true                # also prove delivery to each node, on a channel of cdcwatch's own
    grace: 5s                  # how long a fault must last
  - name: jobs
    sentinel:
      master: mymaster
      addresses: [sentinel-1:26379, sentinel-2:26379, sentinel-3:26379]
  - name: sessions
    cluster: [sessions.cache.internal:6379]  # any members; the others are found

receivers:                     # docs/alerts.md says what each is told, and when
  - name: ops
    type: webhook              # every change, at once
    url: https://hooks.internal/cdc
    # For a URL that is a secret, one of:
    # url_file: /etc/cdcwatch/ops.url
    # url_env: OPS_URL
    secret_file: /etc/cdcwatch/ops.secret    # signs each post; or secret: or secret_env:
    headers:
      - name: Authorization
        value_file: /etc/cdcwatch/ops.auth   # or value: or value_env:
    timeout: 15s
  - name: dba-chat
    type: slack                # or teams: one message for an incident, and one when it is over
    url_file: /etc/cdcwatch/slack.url
    severity: warning          # and above
    wait: 2m                   # for what may pass by itself
    remind: 4h                 # left out, there are no reminders
  - name: on-call
    type: pagerduty
    routing_key_file: /etc/cdcwatch/pagerduty.key   # or routing_key: or routing_key_env:
    clusters: [orders, main]
  - name: orders-team
    type: webhook
    url_file: /etc/cdcwatch/discord.url
    template_file: discord.tmpl
    grouped: true              # told as chat is
    connectors: [orders-*]
  - name: alertmanager-1       # one receiver for each member
    type: alertmanager
    url: http://alertmanager-1:9093
  - name: tickets
    type: exec
    command: [/usr/local/bin/open-ticket, --queue, dba]   # it gets JSON on standard input
    codes: [phantom_events, topic_reset]

heartbeat:                     # an outside monitor that notices when cdcwatch dies
  url_file: /etc/cdcwatch/heartbeat.url
  interval: 1m

ha:                            # several daemons share the work; see docs/ha.md
  brokers: [kafka-1:9092, kafka-2:9092]   # also takes sasl, user, password and tls
  group: cdcwatch              # its topic is cdcwatch.state
  name: ops-1                  # this daemon; each needs its own
