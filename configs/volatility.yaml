# Next month's volatility a bar, scored by QLIKE beside HAR and an exponential average.
# Unlike returns, volatility can be forecast. The backtest holds each stock long, inversely to its forecast.
data:
  path: ../data/stocks.csv.gz

target: {kind: volatility, horizon: 21}
