"""Lists the attached receipts in report.csv, and prints their total."""

import csv
from decimal import Decimal
from email.parser import HeaderParser
from pathlib import Path

COLUMNS = ["Date", "Merchant", "Amount"]

texts = (path.read_text(encoding="utf-8-sig") for path in Path("attachments").glob("*.txt"))
receipts = [HeaderParser().parsestr(text) for text in texts]
with Path("report.csv").open("w", encoding="utf-8", newline="") as report:
    csv.writer(report).writerows([COLUMNS, *sorted([receipt[name] for name in COLUMNS] for receipt in receipts)])
print("total", sum(Decimal(receipt["Amount"]) for receipt in receipts))
