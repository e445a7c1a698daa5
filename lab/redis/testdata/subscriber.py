"""Prints each message on a channel. Arguments: host, port, channel, and "default" or "patient"."""
import sys

import redis
from redis.backoff import ExponentialWithJitterBackoff
from redis.retry import Retry

host, port, channel, settings = sys.argv[1:]
if settings == "default":
    client = redis.Redis(host=host, port=int(port), client_name="py-default")
else:
    client = redis.Redis(
        host=host, port=int(port), client_name="py-patient",
        retry=Retry(ExponentialWithJitterBackoff(base=0.1, cap=5), retries=-1),
    )
subscription = client.pubsub(ignore_subscribe_messages=True)
subscription.subscribe(channel)
for message in subscription.listen():
    print("got", message["data"].decode(), flush=True)
