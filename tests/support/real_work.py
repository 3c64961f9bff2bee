"""Work for Debian's own programs, in the board's tests and the benchmarks."""


def python_work(seconds: float) -> str:
    """A script that ends after so much CPU time."""
    return f"""
import json, re, time

def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

while time.process_time() < {seconds}:
    rows = [{{"id": i, "name": f"probe{{i}}", "value": fibonacci(i % 12)}} for i in range(300)]
    text = json.dumps(sorted(rows, key=lambda row: row["value"]))
    assert len(re.findall(r"probe\\d+", text)) == len(json.loads(text))
"""


def sqlite_work(rows: int) -> str:
    """Statements that leave the database empty."""
    return f"""
create table reading as
    with recursive n(i) as (select 1 union all select i + 1 from n where i < {rows})
    select i, i * 7919 % 1000 as probe, hex(i * i) as label from n;
create index by_label on reading(label);
select count(*) from (select probe, max(label) from reading group by probe);
select count(*) from reading a join reading b on a.label = b.label;
drop table reading;
"""
