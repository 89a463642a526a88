"""What `kafka_rates` compares with: kafka-python, `json` and scikit-learn, a poll at a time."""

import json
import sys

import joblib
import numpy as np
from kafka import KafkaConsumer
from threadpoolctl import threadpool_limits


def main(servers: str, version: str, topic: str, count: str, model_file: str) -> None:
    headings, model = joblib.load(model_file)
    threadpool_limits(1)  # idle OpenMP threads spin, which would count against it
    consumer = KafkaConsumer(
        topic,
        bootstrap_servers=servers.split(","),
        api_version=tuple(map(int, version.split("."))),
        group_id=f"{topic}-plain",
        auto_offset_reset="earliest",
        max_poll_records=20_000,
        max_partition_fetch_bytes=2 << 20,
    )
    seen = flagged = 0
    while seen < int(count):
        messages = [each for part in consumer.poll(100).values() for each in part]
        if not messages:
            continue
        if not seen:
            print("reading partitions", file=sys.stderr, flush=True)
        records = (json.loads(message.value) for message in messages)
        rows = np.array([[record[name] for name in headings] for record in records], float)
        flagged += int((model.predict_proba(np.nan_to_num(rows, posinf=0))[:, 1] > 0.5).sum())
        seen += len(rows)
    consumer.close()
    print(flagged)


if __name__ == "__main__":
    main(*sys.argv[1:])
