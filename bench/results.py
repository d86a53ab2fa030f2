"""The rows that have been measured: their file, their ratios, and their tables in Markdown."""
import json
from statistics import geometric_mean, median

WORKLOADS = ["classify", "reid", "edges", "pose"]


def load(path):
    """From each table's title to its rows by name."""
    try:
        return json.loads(path.read_text()) if path.exists() else {}
    except ValueError as problem:
        raise SystemExit(f"{path} is not a file of results: {problem}") from None


def save(path, tables):
    partial = path.with_name(path.name + ".partial")
    partial.write_text(json.dumps(tables, indent=1) + "\n")
    partial.replace(path)


def ratios(row):
    """The speed is the median of the pairs' own ratios, and they range from low to high. What is not known is None."""
    speeds = [theirs / mine for mine, theirs in row.get("seconds", [])]
    return {"speed": median(speeds) if speeds else None, "low": min(speeds, default=None),
            "high": max(speeds, default=None), "memory": row["peak"] / row["peer_peak"] if "peer_peak" in row else None}


def all_ratios(rows):
    """Name and ratios: the four workloads, their geometric means if all are there, and then the other rows."""
    named = [(name, ratios(rows[name])) for name in WORKLOADS if name in rows]
    if len(named) == len(WORKLOADS):
        columns = {key: [each[key] for _, each in named] for key in named[0][1]}
        named.append(("Geometric mean", {key: geometric_mean(column) if all(column) else None
                                         for key, column in columns.items()}))
    return named + [(name, ratios(row)) for name, row in rows.items() if name not in WORKLOADS]


def heading(title):
    return (f"{title}\n\n| Workload | Seconds: ours, peer | Speed (range) | Pairs | Peak, MB: ours, peer | Memory |\n"
            + "| --- " * 6 + "|")


def line(name, ratio, row):
    seconds = row.get("seconds", [])
    cells = [name, ", ".join(f"{median(side):.4g}" for side in zip(*seconds)),
             "{speed:.2f} ({low:.2f} to {high:.2f})".format(**ratio) if ratio["speed"] else "", len(seconds) or "",
             ", ".join(f"{row[key]:,.0f}" for key in ("peak", "peer_peak") if key in row),
             f"{ratio['memory']:.2f}" if ratio["memory"] else ""]
    return "| " + " | ".join(map(str, cells)) + " |"


def table(title, rows):
    return "\n".join([heading(title), *(line(name, ratio, rows.get(name, {})) for name, ratio in all_ratios(rows))])
