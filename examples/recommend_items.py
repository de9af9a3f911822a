"""From a table of ratings to ten unseen items for every user."""

import numpy as np
import pandas as pd

import trigraph as tg

# Made-up ratings: each user picks among the 80 items that lie nearest to their taste.
rng, users, items = np.random.default_rng(0), 500, 400
user = np.repeat(np.arange(users), 15)
item = (rng.integers(items, size=users)[user] + rng.integers(80, size=len(user))) % items
ratings = pd.DataFrame({"user": user, "item": item, "stars": rng.integers(1, 6, len(user))})
ratings = ratings.drop_duplicates(["user", "item"])

graph = tg.Graph.from_table(ratings, "user", "item", "stars", bipartite=True)
rankings = tg.local_pagerank(graph, graph.left, top=10, among=graph.right, exclude="neighbors")

# The labels are ("left", user) and ("right", item), which keeps user 1 and item 1 apart.
table = rankings.to_pandas()
table = table.assign(user=table["seed"].str[1], item=table["node"].str[1])
print(table[["user", "rank", "item", "score"]].head(10).to_string(index=False))

seen = len(table.merge(ratings, on=["user", "item"]))
print(f"{len(table):,} suggestions for {table['user'].nunique()} users, {seen} of them seen before")
