"""The script that the example's scripted model writes: a row for each receipt, under the template's columns."""

import csv
from decimal import Decimal
from pathlib import Path

ATTACHMENTS = Path("attachments")


def fields(receipt: Path) -> dict[str, str]:
    pairs = (line.partition(":") for line in receipt.read_text(encoding="utf-8-sig").splitlines())
    return {name.strip().title(): value.strip() for name, _, value in pairs}


def main() -> None:
    columns = next(csv.reader((ATTACHMENTS / "template.csv").read_text(encoding="utf-8-sig").splitlines()))
    rows = sorted((fields(receipt) for receipt in ATTACHMENTS.glob("*.txt")), key=lambda row: row["Date"])
    total = sum(Decimal(row["Amount"]) for row in rows)
    with Path("report.csv").open("w", encoding="utf-8", newline="") as file:
        report = csv.DictWriter(file, columns, extrasaction="ignore")
        report.writeheader()
        report.writerows([*rows, {"Purpose": "Total", "Amount": str(total)}])
    print(f"{len(rows)} receipts come to {total}.")


main()
