from harness import Conditions, Crash, Scenario, Source, Workload

scenario = Scenario(
    id="gloo-ifname",
    title="GLOO_SOCKET_IFNAME names an interface that is not there: ifa != nullptr",
    mechanism="gloo looks the name up as it is, and a container lacks its host's interfaces.",
    sources=[
        Source(
            "fix(nemotron-agg-lws): GLOO_SOCKET_IFNAME must be a concrete iface (corrects #50)",
            "https://github.com/aws-samples/aws-do-eks/pull/51",
        ),
    ],
    trigger="confirmed",
    needs=["torch"],
    workload=Workload("../hostname-loopback/workload.py", nodes=2, preload=True),
    fault=Conditions(env={"GLOO_SOCKET_IFNAME": "ens5"}),
    # With rp in place of ifa, it is the host's name that did not resolve.
    symptom=Crash(
        r"ifa != nullptr\. Unable to find address for",
        r"(?<!rp != nullptr\. )Unable to find address for: \^?(lo|eth|en|em|ib|bond|docker)\w*$",
    ),
    # That of the interface which leads to the other nodes: `ip route get PEER` names it.
    fixes={"the-right-name": Conditions(env={"GLOO_SOCKET_IFNAME": "eth0"})},
    myths={
        "nccl-exclusion-syntax": Conditions(env={"GLOO_SOCKET_IFNAME": "^docker0"}),
        "nccl-variable": Conditions(env={"NCCL_SOCKET_IFNAME": "eth0"}),
        # It ends this error, and no other node can be reached through it.
        "loopback": Conditions(env={"GLOO_SOCKET_IFNAME": "lo"}),
    },
)
