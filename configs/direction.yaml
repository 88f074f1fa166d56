# The probability that a stock beats the others over the next month.
data:
  path: ../data/stocks.csv.gz

target:
  kind: direction
  horizon: 21
  relative: demean   # leave this out for plain up or down

model:
  hidden: [16]       # [] would be logistic regression

walk_forward: {window: rolling, train: 4y, test: 6mo}
