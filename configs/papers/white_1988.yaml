# White (1988), "Economic prediction using neural networks: the case of IBM daily stock returns".
# Five lagged returns, five logistic hidden units, one linear output. He found nothing to predict.
#
# Departures: the paper trains once on 1,000 days and tests on the 500 before and after them. Testing on the past would
# look ahead, so this trains on the latest 1,000 days and tests on the next 500, again and again. The target is divided
# by trailing volatility, inputs are standardised, and Adam with early stopping stands in for plain back-propagation.
#
# On your own file: finmlp train configs/papers/white_1988.yaml --set data.path=IBM.csv
data: {yahoo: [IBM], start: 1972-01-01, end: 1980-12-31}

features:
  - returns: {lags: 5, scaled: false}

target: {kind: return, horizon: 1}
fill: same_close     # as in the paper, and optimistic

model:
  hidden: [{units: 5, activation: sigmoid}]

training: {ensemble: 1, optimizer: adam, batch_size: 32, sparsity: 0, shrink: false}
walk_forward: {window: rolling, train: 1000, test: 500}
