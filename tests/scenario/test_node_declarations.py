import pytest

from harness import Conditions, Crash, Production, Scenario, Workload
from harness.core.errors import InputError
from harness.reports.wording import settings_of
from harness.scenario import conditions as declared
from harness.scenario.devices import Placement

BTL = {"OMPI_MCA_btl": "self,tcp"}
KILL = Conditions(kill_at="step")


def scenario(fault=None, symptom=None, needs=(), **workload):
    fields = {"symptom": symptom or Crash("Boom"), "fixes": {"a": Conditions()}, "needs": needs}
    workload = Workload(**{"nodes": 2, **workload})
    return Scenario(id="a", title="A", workload=workload, fault=fault or Conditions(), **fields)


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda: Workload(nodes=0), "nodes=0"),
        (lambda: Workload(nodes="2"), "nodes='2'"),
        (lambda: Workload(nodes=17), "from 1 to 16"),
        (lambda: scenario(ranks=3), "a multiple of the 2 nodes"),
        (lambda: scenario(Conditions(ranks=1)), "a multiple of the 2 nodes"),
        (lambda: scenario(Conditions(mtu=9000), nodes=1), "mtu takes several nodes"),
        (lambda: scenario(Conditions(on={0: Conditions()}), nodes=1), "on takes several nodes"),
        (lambda: scenario(symptom=Crash(evidence="struck-node"), nodes=1), "nodes=2"),
        (lambda: Production(Conditions(open_ports=[])), "leave it out of any Production"),
        (lambda: scenario(Conditions(on={2: KILL})), "from 0 to 1"),
        (lambda: scenario(KILL), "each for a single node"),
        (lambda: scenario(Conditions(target="stack:latest")), "each for a single node"),
        (lambda: scenario(Conditions(on={0: KILL, 1: KILL})), "Spare one"),
        (lambda: scenario(Conditions(on={0: KILL}), launcher="mpirun"), "where mpirun runs"),
        (lambda: scenario(Conditions(gpus=1)), "cannot have GPUs"),
        (
            lambda: scenario(Conditions(on={1: Conditions(args={"a": 1})}), launcher="mpirun"),
            "the same arguments",
        ),
        (lambda: scenario(Conditions(restarts=1)), "'torchrun' in a case"),
        (lambda: scenario(Conditions(min_nodes=3), launcher="torchrun"), "at most"),
        (lambda: Conditions(on=[KILL]), "by the number of their node"),
        (lambda: Conditions(on={"node1": KILL}), "by the number of their node"),
        (lambda: Conditions(on={1: Conditions(ranks=4)}), "the whole job's"),
        (lambda: Conditions(kill_at="a", freeze_at="a"), "the only one of"),
        (lambda: Conditions(cut_off_at="../a b"), "cut_off_at='../a b'"),
        (lambda: Conditions(kill_at=5), "job.point"),
        (lambda: Conditions(target=""), "target=''"),
        (lambda: Conditions(hosts={"a": "node0"}), "an IPv4 address"),
        (lambda: Conditions(hosts={"a\n1.2.3.4 b": "1.1.1.1"}), "a host name"),
        (lambda: Conditions(interfaces={"eth0": "10.0.0.1/24"}), "other than lo, eth0"),
        (lambda: Conditions(interfaces={"default": "10.0.0.1/24"}), "all and default"),
        (lambda: Conditions(hosts={"a..b": "1.1.1.1"}), "a host name"),
        (lambda: Conditions(hosts={"a" * 64: "1.1.1.1"}), "a host name"),
        (lambda: scenario(launcher="none"), "numbers the ranks"),
        (
            lambda: scenario(Conditions(on={0: Conditions(env=BTL)}), launcher="mpirun"),
            "the first one's OMPI_MCA_btl",
        ),
        (
            lambda: scenario(
                Conditions(env=BTL, on={1: Conditions(env={"OMPI_MCA_btl": "self"})}),
                launcher="mpirun",
            ),
            "the first one's OMPI_MCA_btl",
        ),
        (lambda: Conditions(interfaces={"ib0": "10.0.0.1"}), "ADDRESS/PREFIX"),
        (lambda: Conditions(interfaces={"ib0": "10.0.0.1/8"}), "clear of the nodes' own"),
        (lambda: Conditions(mtu=100), "from 576"),
        (lambda: Conditions(switch_mtu="9000"), "switch_mtu='9000'"),
        (lambda: Conditions(open_ports=29500), "a list of"),
        (lambda: Conditions(open_ports=[(1, 2)]), r"range\(FIRST"),
        (lambda: Conditions(open_ports=[65536]), "to 65535"),
        (lambda: Conditions(ephemeral_ports=range(5, 9)), "from 1024"),
    ],
)
def test_what_is_refused(make, says):
    with pytest.raises(InputError, match=says):
        make()


def test_a_later_layer_outweighs_an_earlier_one_whether_of_all_nodes_or_of_one():
    def of_each(*layers):
        nodes = declared.per_node(declared.overlay(*layers), 2)
        return [declared.environment(node).get("A") for node in nodes]

    everywhere, on_one = (
        Conditions(env={"A": "all"}),
        Conditions(on={1: Conditions(env={"A": "1"})}),
    )
    assert of_each(everywhere, on_one) == ["all", "1"]
    assert of_each(on_one, everywhere) == ["all", "all"]
    assert of_each(on_one, Conditions(env={"B": "b"})) == [None, "1"]


def test_hosts_and_interfaces_are_merged_and_a_firewall_is_replaced():
    first = Conditions(hosts={"a": "1.1.1.1"}, open_ports=[1])
    second = Conditions(hosts={"b": "2.2.2.2"}, open_ports=[range(5, 8)], on={1: KILL})
    assert settings_of(declared.overlay(first, second)) == (
        "a resolves to 1.1.1.1; b resolves to 2.2.2.2; a firewall that admits 5-7; "
        "on node 1: killed at the point step"
    )


def test_several_nodes_stay_on_the_cpu():
    devices = [Placement(scenario(needs=["torch"], nodes=n), "cuda").device for n in (1, 2)]
    assert devices == ["cuda", "cpu"]
