# Krauss, Do and Huck (2017), "Deep neural networks, gradient-boosted trees, random forests: statistical arbitrage on
# the S&P 500". From 31 past returns, the probability that a stock beats the day's median; long the top 10, short the
# bottom 10.
#
# Departures: ReLU stands in for maxout, and AdamW with early stopping for 400 epochs of ADADELTA; there is no dropout on
# the inputs. The book is half long and half short, so its returns are half the paper's. The paper uses every stock that
# was in the index at the time. These 40 are survivors, which flatters them.
#
# On your own file: finmlp train configs/papers/krauss_2017.yaml --set data.path=sp500.parquet
data:
  yahoo: [AAPL, ABT, AMGN, AXP, BA, BAC, BMY, C, CAT, CL, CSCO, CVX, DIS, F, GE, HD, HON, IBM, INTC, JNJ,
          JPM, KO, LLY, LOW, MCD, MMM, MO, MRK, MSFT, NKE, ORCL, PEP, PFE, PG, T, TXN, VZ, WFC, WMT, XOM]
  start: 1990-01-01

features:
  - momentum:
      windows: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20,
                40, 60, 80, 100, 120, 140, 160, 180, 200, 220, 240]
      scaled: false

target: {kind: direction, horizon: 1, relative: rank}    # above the middle rank is above the median
fill: same_close     # as in the paper, and optimistic: try --set fill=next_close

model:
  hidden:
    - {units: 31, dropout: 0.5, l1: 1e-5}
    - {units: 10, dropout: 0.5, l1: 1e-5}
    - {units: 5, dropout: 0.5, l1: 1e-5}

training: {ensemble: 1, sparsity: 0, shrink: false}
walk_forward: {window: rolling, train: 510, test: 250}   # the paper's 750 days, less 240 that the features take
backtest: {top: 10, cost_bps: 5}
