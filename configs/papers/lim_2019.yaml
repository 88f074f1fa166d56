# Lim, Zohren and Roberts (2019), "Enhancing time-series momentum strategies using deep neural networks": the MLP trained
# on the Sharpe ratio. Volatility-scaled returns and MACDs go in, a position comes out, and each asset is held at 15%
# volatility.
#
# Departures: exchange-traded funds stand in for 88 futures. The network sees the latest features, not those of the last
# five days, and its size and rates are fixed, not searched. It pays 2 bp in the loss and the backtest, where the paper's
# main results pay nothing. It is refitted every five years as there, with purged early stopping.
#
# On your own file: finmlp train configs/papers/lim_2019.yaml --set data.path=futures.csv
data:
  yahoo: [SPY, QQQ, IWM, EFA, EEM, EWJ, TLT, IEF, LQD, GLD, SLV, USO, DBA, DBC, FXE, FXY, FXB, FXA]
  start: 2005-01-01

features:
  - momentum: {windows: [1, 21, 63, 126, 252]}
  - normalised_macd: {scales: [[8, 24], [16, 48], [32, 96]]}

target: {kind: position, horizon: 1}
fill: same_close     # as in the paper, and optimistic

model:
  hidden: [{units: 20, activation: tanh, dropout: 0.3}]

training: {optimizer: {name: adam, learning_rate: 0.001, clip_norm: 1}, batch_size: 512, sparsity: 0}
walk_forward: {window: expanding, train: 5y, test: 5y}
backtest: {volatility_target: 0.15, cost_bps: 2}
