# Buy, hold or sell: a softmax over three classes. The forecast is p_buy - p_sell.
data:
  path: ../data/stocks.csv.gz

features:
  - returns: {lags: 5}
  - momentum: {windows: [5, 21, 63, 252]}
  - volatility: {windows: [5, 21, 63]}

target:
  kind: signal
  horizon: 5
  hold_band: 0.4     # a move within 0.4 trailing volatilities is a hold
  # barrier: 1.0     # or label by the barrier that is touched first

model:
  hidden:
    - {units: 32, activation: relu, dropout: 0.1}
    - {units: 16, activation: relu, l2: 1e-4}
