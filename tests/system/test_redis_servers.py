"""Redis as it is run in earnest: replicated, clustered, full, and secured."""

import re
import threading

import pytest
import trustme
from redis import ResponseError

from support import ROOT, Proxy, Redis, Reply, Sentinel, free_port, holds_for, ids, wait_until

PASSWORD = "s3cret-w0rd"


def succeeds(client, *command):
    try:
        client.execute_command(*command)
    except ResponseError:
        return False
    return True


def replica_of(primary, folder):
    primary.client.config_set("repl-diskless-sync-delay", 0)
    return Redis(folder, "--replicaof", "127.0.0.1", str(primary.port))


def wait_in_sync(replica):
    wait_until(lambda: replica.client.info("replication")["master_link_status"] == "up")


def start_flowing(fleet, gateway):
    """Returns a function that waits for all to be charged once. With no reconciler, any doubt would show in review."""
    hurry = threading.Event()
    gateway.script = lambda _: Reply(hang=0 if hurry.is_set() else 0.1)
    fleet.job(reconcile=False, on_unknown="review", timeouts={"attempt": "60s"})
    fleet.send(ids(2000))
    fleet.start()
    wait_until(lambda: len(gateway.ledger) >= 30)

    def finish():
        hurry.set()
        fleet.send("last")
        fleet.assert_charged_once([*ids(2000), "last"])
        assert fleet.read("review") == []

    return finish


def uses(fleet, server):
    """Whether a worker has made its epoch on this server."""
    stored = server.client.get(f"{{{fleet.name}}}:epoch") or b""
    return stored.decode().endswith(server.client.info("server")["run_id"])


@pytest.mark.parametrize("old_primary", ["frozen", "still answering"])
def test_workers_follow_a_sentinel_failover(fleet, gateway, redis, tmp_path, old_primary):
    with replica_of(redis, tmp_path) as replica, Redis(tmp_path) as no_sentinel:
        wait_in_sync(replica)
        only_when_asked = "sentinel down-after-milliseconds main 600000"
        with Sentinel(tmp_path, redis, only_when_asked, password=PASSWORD) as sentinel:
            addresses = [f"127.0.0.1:{server.port}" for server in (no_sentinel, sentinel)]
            fleet.config["redis"]["sentinel"] = {"master": "main", "addresses": addresses, "password": PASSWORD}
            finish = start_flowing(fleet, gateway)
            if old_primary == "frozen":
                redis.freeze()
            else:  # The Sentinel cannot demote it.
                redis.client.execute_command("ACL", "SETUSER", "default", "-replicaof", "-slaveof")
            wait_until(lambda: succeeds(sentinel.client, "SENTINEL", "FAILOVER", "main"), "a replica to promote")
            wait_until(lambda: uses(fleet, replica))
            redis.thaw()
            finish()
            assert fleet.cli_json("status")


def test_replies_that_stop_coming_end_the_connection_and_cost_nothing(fleet, gateway, redis):
    with Proxy(redis.port) as proxy:
        fleet.config["redis"]["url"] = f"redis://127.0.0.1:{proxy.port}"
        finish = start_flowing(fleet, gateway)
        proxy.losing_replies = True
        fleet.workers[0].wait_log("did not answer in time")
        proxy.up()
        finish()


def test_a_primary_that_is_demoted_is_left_alone_until_it_is_one_again(fleet, gateway, redis, tmp_path):
    finish = start_flowing(fleet, gateway)
    with Redis(tmp_path) as other:
        redis.client.replicaof("127.0.0.1", other.port)
        fleet.workers[0].wait_log("it is a replica")
        wait_until(lambda: not fleet.workers[0].ready())
        redis.client.replicaof("NO", "ONE")
        finish()


def test_workers_follow_their_slot_to_another_node(fleet, gateway, tmp_path):
    buses = [str(free_port()), str(free_port())]
    with (
        Redis(tmp_path, "--cluster-enabled", "yes", "--cluster-port", buses[0]) as source,
        Redis(tmp_path, "--cluster-enabled", "yes", "--cluster-port", buses[1]) as target,
    ):

        def cluster(node, *args):
            return node.client.execute_command("CLUSTER", *args)

        cluster(source, "ADDSLOTSRANGE", 0, 16383)
        cluster(source, "MEET", "127.0.0.1", target.port, buses[1])
        wait_until(lambda: all(b"cluster_state:ok" in cluster(node, "INFO") for node in (source, target)))
        wait_until(lambda: b"handshake" not in cluster(source, "NODES"))
        fleet.config["redis"] = {"url": target.url, "cluster": True}
        finish = start_flowing(fleet, gateway)

        slot = cluster(source, "KEYSLOT", fleet.name)
        cluster(target, "SETSLOT", slot, "IMPORTING", cluster(source, "MYID"))
        cluster(source, "SETSLOT", slot, "MIGRATING", cluster(target, "MYID"))
        fleet.workers[0].wait_log("slots is being moved")
        while keys := cluster(source, "GETKEYSINSLOT", slot, 10):
            source.client.migrate("127.0.0.1", target.port, keys, 0, 60000)
        for node in (target, source):
            cluster(node, "SETSLOT", slot, "NODE", cluster(target, "MYID"))
        finish()
        assert uses(fleet, target)


def test_at_maxmemory_results_are_written_and_nothing_starts(fleet, gateway, redis):
    gate = threading.Event()
    gateway.script = lambda _: Reply(gate=gate)
    fleet.config["slots"] = 4
    fleet.job(reconcile=False, on_unknown="review", timeouts={"attempt": "60s"})
    fleet.send(ids(20))
    worker = fleet.start()
    wait_until(lambda: len(gateway.calls) == 4)
    redis.client.config_set("maxmemory", 1)
    gate.set()
    wait_until(lambda: fleet.committed() == {0: 4})
    wait_until(lambda: "maxmemory" in worker.get("/readyz")[1])
    assert len(gateway.calls) == 4
    redis.client.config_set("maxmemory", 0)
    fleet.assert_charged_once(ids(20))


def test_no_attempt_starts_before_a_replica_has_its_claim(fleet, gateway, redis, tmp_path):
    with replica_of(redis, tmp_path) as replica:
        wait_in_sync(replica)
        fleet.config["redis"]["wait_replicas"] = 1
        fleet.job(reconcile=False, on_unknown="review")
        fleet.send("first")
        worker = fleet.start()
        fleet.wait_drained()
        replica.freeze()
        fleet.send(ids(5))
        worker.wait_log("wait_replicas")
        holds_for(0.3, lambda: len(gateway.calls) == 1)
        replica.thaw()
        fleet.assert_charged_once(["first", *ids(5)])
        assert fleet.read("review") == []


def assert_refused(fleet, cause):
    for command in (["check", "--connect"], ["run"]):
        result = fleet.cli(*command, status=2)
        assert cause in result.stderr
        assert PASSWORD not in result.stdout + result.stderr


def test_an_evicting_policy_is_refused_unless_allowed(fleet, redis):
    redis.client.config_set("maxmemory-policy", "volatile-lru")
    fleet.job()
    assert_refused(fleet, "volatile-lru")
    fleet.config["redis"]["allow_eviction"] = True
    fleet.send("order")
    fleet.start()
    fleet.assert_charged_once(["order"])


@pytest.mark.threads
@pytest.mark.libraries
def test_tls_with_a_client_certificate_and_the_documented_acl(fleet, gateway, tmp_path):
    authority, port = trustme.CA(), free_port()
    ca, server, client = (str(tmp_path / f"{name}.pem") for name in ("ca", "server", "client"))
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(server)
    authority.issue_cert("worker").private_key_and_cert_chain_pem.write_to_path(client)
    tls = ["--tls-port", str(port), "--tls-ca-cert-file", ca, "--tls-cert-file", server, "--tls-key-file", server]
    acl, _ = re.findall(r"^ACL SETUSER .*", (ROOT / "docs/redis.md").read_text(), re.MULTILINE)
    with Redis(tmp_path, *tls) as redis:
        redis.client.execute_command(
            *acl.replace("payments", fleet.name).replace("PASSWORD", PASSWORD).split(), "+select"
        )
        good = {"url": f"rediss://worker:{PASSWORD}@localhost:{port}/3", "ca_file": ca, "cert_file": client}
        fleet.job()
        for change, cause in [
            ({"url": good["url"].replace("@", "x@")}, "refused the user name or password"),
            ({"url": good["url"].replace("localhost", "127.0.0.1")}, "IP address mismatch"),
            ({"ca_file": client}, "certificate is not accepted"),
        ]:
            fleet.config["redis"] = good | change
            assert_refused(fleet, cause)
        fleet.config["redis"] = good
        redis.client.execute_command("ACL", "SETUSER", "worker", "-msetnx")
        assert_refused(fleet, "+msetnx")
        redis.client.execute_command("ACL", "SETUSER", "worker", "+msetnx")
        redis.client.execute_command("ACL", "LOG", "RESET")

        gateway.script = lambda call: Reply(429 if call.attempt == 1 and call.chance() < 0.1 else 200)
        fleet.config["tenants"] = {"default": {"concurrency": 4, "rate": "1000/s"}}
        fleet.send(ids(100))
        worker = fleet.start()
        fleet.assert_charged_once(ids(100))
        fleet.cli("status")
        assert "done" in fleet.cli("explain", "charge", "order-1", "--tenant", "acme").stdout
        assert redis.client.acl_log() == []
        assert list(redis.client.info("keyspace")) == ["db3"]
        assert PASSWORD not in worker.log

        authority.issue_cert("another.example").private_key_and_cert_chain_pem.write_to_path(server + ".other")
        redis.client.config_set("tls-cert-file", server + ".other", "tls-key-file", server + ".other")
        assert_refused(fleet, "hostname mismatch")


def test_an_idle_worker_makes_few_commands_and_leaves_few_keys(fleet, gateway, redis):
    fleet.config["tenants"] = {"default": {"concurrency": 4, "rate": "1000/s"}}
    fleet.config["retry_budget"] = {"window": "1s"}
    fleet.job(keep="1s", timeouts={"attempt": "1s"})
    fleet.send(ids(20))
    fleet.start()
    fleet.assert_charged_once(ids(20))

    def sample():
        info = redis.client.info()
        return info["total_commands_processed"], info["server_time_usec"] / 1e6

    commands, start = sample()
    lasting = {f"{{{fleet.name}}}:{name}".encode() for name in ("epoch", "status")}
    holds_for(3, lambda: fleet.live())
    later_commands, end = sample()
    assert (later_commands - commands) / (end - start) < 20
    wait_until(lambda: set(redis.client.keys()) <= lasting)


def test_sentinels_with_an_acl_user(fleet, redis, tmp_path):
    asker = "user asker on >other-word +sentinel|get-master-addr-by-name"
    with Sentinel(tmp_path, redis, asker, password=PASSWORD) as sentinel:
        settings = {"master": "main", "addresses": [sentinel.address], "password": "other-word"}
        fleet.config["redis"] = {"url": "redis://unused", "sentinel": settings}
        fleet.job()
        assert_refused(fleet, "redis.sentinel.user is wrong or missing")
        settings["user"] = "asker"
        fleet.start()
        fleet.send("order")
        fleet.assert_charged_once(["order"])


def test_server_name_is_checked_when_a_cluster_redirects_to_an_address(fleet, tmp_path):
    authority, ca, pem = trustme.CA(), str(tmp_path / "ca.pem"), str(tmp_path / "server.pem")
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(pem)

    def node(port, bus):
        tls = ["--tls-port", str(port), "--tls-ca-cert-file", ca, "--tls-cert-file", pem, "--tls-key-file", pem]
        cluster = ["--cluster-enabled", "yes", "--cluster-port", str(bus), "--tls-cluster", "yes"]
        return Redis(tmp_path, *tls, *cluster, "--tls-auth-clients", "no")

    entry_port, owner_port, owner_bus = free_port(), free_port(), free_port()
    with node(entry_port, free_port()) as entry, node(owner_port, owner_bus) as owner:
        owner.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        entry.client.execute_command("CLUSTER", "MEET", "127.0.0.1", owner_port, owner_bus)
        for server in (entry, owner):
            wait_until(lambda server=server: b"cluster_state:ok" in server.client.execute_command("CLUSTER", "INFO"))
        fleet.config["redis"] = {"url": f"rediss://localhost:{entry_port}", "cluster": True, "ca_file": ca}
        fleet.job()
        assert_refused(fleet, "IP address mismatch")
        fleet.config["redis"]["server_name"] = "other.example"
        assert_refused(fleet, "hostname mismatch")
        fleet.config["redis"]["server_name"] = "localhost"
        fleet.start()
        fleet.send("order")
        fleet.assert_charged_once(["order"])


def test_an_endpoint_that_gives_each_connection_its_own_run_id(fleet, gateway, redis):
    run_id = redis.client.info("server")["run_id"].encode()
    with Proxy(redis.port) as proxy:
        proxy.edit_reply = lambda number, data: data.replace(b"run_id:" + run_id, b"run_id:%040d" % number)
        fleet.config["redis"]["url"] = f"redis://127.0.0.1:{proxy.port}"
        fleet.job(partitions=2, reconcile=False, on_unknown="review")
        assert "different run_ids" in fleet.cli("check", "--connect").stdout
        fleet.start_many(2)
        fleet.send(ids(50, "first"))
        fleet.assert_charged_once(ids(50, "first"))
        epoch = redis.client.get(f"{{{fleet.name}}}:epoch")
        fleet.send(ids(200))
        fleet.assert_charged_once(ids(50, "first") + ids(200))
        assert redis.client.get(f"{{{fleet.name}}}:epoch") == epoch and not fleet.read("review")
        fleet.cli("check", "--connect")
        fleet.cli("resume", "--spend")
