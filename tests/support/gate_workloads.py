"""The programs on which gate_rates.py measures the gate."""

from pathlib import Path
from typing import Callable, NamedTuple

from support.farstack import Word

DISTINCT = """
with recursive n(i) as (select 1 union all select i + 1 from n limit {work})
select count(distinct printf('%x', i * 2654435761 % 1000003)) from n
"""
JOIN = """
create table t(id integer primary key, kind, name);
insert into t with recursive n(i) as (select 1 union all select i + 1 from n limit {work})
select i, i * 7919 % 1009, hex(i * 2654435761) from n;
create index by_name on t(name);
select count(*), max(a.name) from t a join t b on b.id = a.id * 31 % {work}
where b.name like '%33%';
select sum(total) from (select sum(length(name)) total from t group by kind order by total);
"""
# A round's checksum takes about a tenth of its time.
ROUNDS = """
import json, re, zlib
block = bytes({block})
for round in range({work}):
    rows = [dict(id=i, name=str(i * 2654435761 % 1000003)) for i in range(1000)]
    text = json.dumps(sorted(rows, key=lambda row: row["name"]))
    json.loads(text), re.findall(r"[0-9]+7", text), zlib.adler32(block)
"""
PHASES = """
import collections, heapq, pickle, random
random.seed(1)
words = ["%x" % random.getrandbits(20) for _ in range({work})]
counts = collections.Counter(" ".join(words).upper().split())
heap = []
for item in pickle.loads(pickle.dumps(sorted(counts.items()))):
    heapq.heappush(heap, item[::-1])
sum(len(heapq.heappop(heap)[1]) ** 2 for _ in counts)
"""


class Workload(NamedTuple):
    # From an amount of work, and the percentage by which `planted` is to be slower.
    command: Callable[[int, int], list[Word]]
    trial_amount: int
    planted: str = ""  # the function that can be made slower, if there is one
    is_noisy: bool = False  # its equal runs differ by as much, so its catches are only reported


def workloads(split: Path) -> dict[str, Workload]:
    def of_split(order: str, rounds: int, trial_steps: int) -> Workload:
        return Workload(lambda steps, slow: [split, order, str(rounds), str(steps), str(slow)],
                        trial_steps, "tenth")

    def of_sqlite(query: str, trial_rows: int) -> Workload:
        return Workload(lambda work, _: ["sqlite3", ":memory:", query.format(work=work)],
                        trial_rows)

    def of_python(script: str, trial_amount: int, planted: str = "") -> Workload:
        return Workload(lambda work, slow: ["/usr/bin/python3", "-c", script.format(
            work=work, block=7_000 * (100 + slow))], trial_amount, planted, is_noisy=True)

    return {
        "rounds": of_split("ordered", 300, 500),
        "drawn": of_split("drawn", 10_000, 10),
        "phases": of_split("ordered", 1, 150_000),
        "sqlite": of_sqlite(DISTINCT, 200_000),
        "sqlite-join": of_sqlite(JOIN, 100_000),
        "python": of_python(ROUNDS, 100, "adler32_z"),
        "python-phases": of_python(PHASES, 100_000),
    }
