"""contrib/bench/scale, at its smallest size."""
import csv
import os
from pathlib import Path

from harness import SOURCE, case, shell, skip


def measure(arguments, parameters=""):
    if os.environ.get("TEST_NEW_PMIX") or not shell("pkg-config --modversion pmix").out.startswith("4.2.2"):
        skip("the benchmark replays the blocks of libpmix 4.2.2")
    shell(f"{SOURCE}/contrib/bench/scale now=$TEST_PREFIX{parameters} --csv figures.csv {arguments}", timeout=300).expect()
    return list(csv.DictReader(Path("figures.csv").read_text().splitlines()))


def expect_all_read(rows):
    [row] = rows
    assert row["outcome"] == "done" and all(row.values()), row
    with_data, barrier = map(int, row["fence_bytes"].split())
    assert with_data > 192 > barrier, row


@case(slow=True)
def ranks_read_replayed_endpoints():
    expect_all_read(measure("--sizes 192 --reads everyone --seconds 200"))


@case(slow=True)
def ranks_read_replayed_endpoints_lazily():
    expect_all_read(measure("--sizes 192 --reads everyone --seconds 200", ",pmi_lazy_from=1"))


@case(slow=True)
def standing_daemons_take_replayed_blocks():
    expect_all_read(measure("--sizes 192 --reads neighbours --seconds 200 --standing"))


@case(slow=True)
def a_limit_ends_a_series():
    rows = measure("--sizes 192,256 --reads neighbours --megabytes 10 --seconds 200")
    assert [(row["ranks"], row["outcome"]) for row in rows] == [("192", "over 10 MB")], rows


@case(slow=True)
def ranks_get_replayed_keys_by_pmi1():
    [row] = measure("--sizes 192 --reads everyone --seconds 200 --protocol pmi1")
    assert row["outcome"] == "done", row
