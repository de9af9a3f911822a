"""Rank the accounts in a table of payments, join the ranks back, and explain the highest."""

import pandas as pd

import trigraph as tg

payments = pd.DataFrame(
    [
        ("bakery", "mill", 900.0),
        ("cafe", "bakery", 300.0),
        ("cafe", "dairy", 120.0),
        ("hotel", "bakery", 450.0),
        ("hotel", "dairy", 200.0),
        ("hotel", "bakery", 150.0),
        ("mill", "farm", 700.0),
        ("dairy", "farm", 260.0),
        ("farm", "mill", 40.0),
        ("farm", "cafe", 25.0),
        ("farm", "hotel", 60.0),
    ],
    columns=["payer", "payee", "amount"],
)

graph = tg.Graph.from_table(payments, "payer", "payee", "amount")
ranks = tg.pagerank(graph)
print(payments.join(ranks.to_pandas().rename("payee_rank"), on="payee").round(3))

((account, rank),) = ranks.top(1)
inflow = tg.rank_inflow(graph, account, ranks)
print(f"\n{account} ranks highest, with {rank:.3f}:")
for payer, handed in inflow.top():
    print(f"  {handed / rank:.0%} from {payer}")
print(f"  {1 - sum(inflow.values()) / rank:.0%} from random jumps")
