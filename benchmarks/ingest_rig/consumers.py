"""The programs under test. `python -m benchmarks.ingest_rig.consumers NAME PORT DATABASE` runs one."""

import json
import sys
import threading

TOPIC = "fleetlens/v1/+/readings"
COLUMNS = {
    **dict.fromkeys(("unit", "run", "kind", "machine", "slot", "line", "label", "model"), "text"),
    "seq": "bigint",
    "at": "double precision",
    "confidence": "double precision",
    "tip_degrees": "bigint",
}


def fleetlens(port: int, database: str) -> None:
    from fleetlens_backend.alerts.settings import AlertSettings
    from fleetlens_backend.service.backend import Backend
    from fleetlens_backend.store.database import Database
    from fleetlens_broker.address import BrokerAddress

    backend = Backend(Database(database), [BrokerAddress("127.0.0.1", port)], AlertSettings())
    backend.run(threading.Event(), _say_ready)


def mq_bridge(port: int, database: str) -> None:
    """At the quickest settings that we found: whole messages in one column on SQLite, COPY on PostgreSQL."""
    import mq_bridge

    sink: dict = {"url": database.replace("sqlite:///", "sqlite://"), "table": "readings"}
    if database.startswith("sqlite"):
        _create_table(database, {"payload": "blob"})
    else:
        _create_table(database, COLUMNS)
        fields = ", ".join(f"${{payload:{name}}}" for name in COLUMNS)
        sink |= {
            "bulk_copy": True,
            "insert_query": f"INSERT INTO readings ({', '.join(COLUMNS)}) VALUES ({fields})",
        }
    source = {
        "url": f"tcp://127.0.0.1:{port}",
        "topic": TOPIC,
        "qos": 0,
        "protocol": "v3",
        "clean_session": True,
    }
    route = {
        "input": {"mqtt": source | {"max_inflight": 1000, "queue_capacity": 10_000}},
        "output": {"sqlx": sink},
        "batch_size": 10_000,
    }
    running = mq_bridge.Route.from_config(route)
    running.start()
    threading.Event().wait(0.5)  # it reports no subscription
    _say_ready()
    running.join()


def orm(port: int, database: str) -> None:
    """The usual first program: paho's callback, and an ORM commit for each message."""
    from paho.mqtt.client import Client
    from paho.mqtt.enums import CallbackAPIVersion
    from sqlalchemy.ext.automap import automap_base
    from sqlalchemy.orm import Session

    engine, base = _create_table(database, COLUMNS), automap_base()
    base.prepare(engine)
    session = Session(engine)

    def store(_client, _data, message):
        session.add(base.classes.readings(**json.loads(message.payload)))
        session.commit()

    client = Client(CallbackAPIVersion.VERSION2)
    client.on_connect = lambda *_: client.subscribe(TOPIC)
    client.on_subscribe = lambda *_: _say_ready()
    client.on_message = store
    client.connect("127.0.0.1", port)
    client.loop_forever()


def _create_table(database: str, columns: dict[str, str]):
    from sqlalchemy import create_engine

    engine, on_sqlite = create_engine(database), database.startswith("sqlite")
    with engine.begin() as connection:
        if on_sqlite:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        rest = ", ".join(f"{name} {kind}" for name, kind in columns.items())
        connection.exec_driver_sql(
            f"CREATE TABLE readings (id {'integer' if on_sqlite else 'bigserial'} PRIMARY KEY, {rest})"
        )
    return engine


def _say_ready() -> None:
    print("Ready", flush=True)


if __name__ == "__main__":
    {"fleetlens": fleetlens, "mq-bridge": mq_bridge, "orm": orm}[sys.argv[1]](int(sys.argv[2]), sys.argv[3])
