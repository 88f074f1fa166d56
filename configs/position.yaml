# Skip the forecast: the network gives a position from -1 to 1, and is trained on the Sharpe ratio after costs.
data:
  path: ../data/stocks.csv.gz

target: {kind: position, horizon: 1}

model:
  hidden:
    - {units: 16, activation: tanh, dropout: 0.2}

backtest:
  cost_bps: 5        # the loss pays this on each change of position
