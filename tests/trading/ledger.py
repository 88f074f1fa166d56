"""A share-by-share account in plain Python, written from the manual, to check the simulator against."""

from math import isnan


class Ledger:
    def __init__(self, prices, fill, delist_after, rules):
        self.prices, self.fill, self.delist_after, self.rules = prices, fill, delist_after, rules
        self.cash = 1.0
        self.shares, self.basis, self.profit, self.last, self.waiting = {}, {}, {}, {}, {}
        self.last_seen, self.closed = {}, []

    def run(self, weights):
        """Equity and the weights held at each close, up to a ruin."""
        fields = {name: frame.to_dict("records") for name, frame in self.prices.fields.items()}
        equity, held = [], []
        for day, targets in enumerate(weights.to_dict("records")):
            bars = {
                symbol: {name: rows[day][symbol] for name, rows in fields.items()}
                for symbol, close in fields["close"][day].items()
                if not isnan(close)
            }
            if day:
                self.pay_interest()
            self.step(day, bars, {symbol: weight for symbol, weight in targets.items() if not isnan(weight)})
            if self.equity() <= 0:
                break
            equity.append(self.equity())
            held.append({symbol: count * self.last[symbol] / equity[-1] for symbol, count in self.shares.items()})
        return equity, held

    def step(self, day, bars, targets):
        self.last_seen |= dict.fromkeys(bars, day)
        if self.fill == "next_open":
            for symbol, bar in bars.items():
                self.last[symbol] = bar["open"]
                self.try_exit(symbol, bar["open"], bar["open"], bar["open"])
            if self.equity() <= 0:
                return
            self.fill_orders(bars)
        for symbol, bar in bars.items():
            self.last[symbol] = bar["close"]
            self.try_exit(symbol, bar["open"], bar["high"], bar["low"])
        for symbol, seen in self.last_seen.items():
            if day - seen == self.delist_after:
                self.close(symbol, self.last[symbol])
        if self.equity() <= 0:
            return
        if self.fill == "next_close":
            self.fill_orders(bars)
        listed = [symbol for symbol, seen in self.last_seen.items() if day - seen < self.delist_after]
        self.waiting |= {symbol: weight for symbol, weight in targets.items() if symbol in listed}
        if self.fill == "same_close":
            self.fill_orders(bars)

    def equity(self):
        return self.cash + sum(count * self.last[symbol] for symbol, count in self.shares.items())

    def pay_interest(self):
        def daily(rate):
            return (1 + rate) ** (1 / 252) - 1

        short = sum(-count * self.last[symbol] for symbol, count in self.shares.items() if count < 0)
        rate = self.rules.cash_rate if self.cash > 0 else self.rules.margin_rate
        self.cash += self.cash * daily(rate) - short * daily(self.rules.borrow_rate)

    def fill_orders(self, bars):
        equity = self.equity()
        for symbol in [symbol for symbol in self.waiting if symbol in bars]:
            weight, price, held = self.waiting.pop(symbol), self.last[symbol], self.shares.get(symbol, 0)
            if weight and abs(weight - held * price / equity) < self.rules.band:
                continue
            if held * weight <= 0:
                self.close(symbol, price)
            if weight:
                self.buy(symbol, weight * equity / price - self.shares.get(symbol, 0), price)

    def try_exit(self, symbol, first, high, low):
        if symbol not in self.shares:
            return
        entry = self.basis[symbol] / self.shares[symbol]
        loss, gain = self.rules.stop_loss or 1e9, self.rules.take_profit or 1e9
        long = self.shares[symbol] > 0
        floor, ceiling = (entry * (1 - loss), entry * (1 + gain)) if long else (entry * (1 - gain), entry * (1 + loss))
        touched = [floor] * (low <= floor) + [ceiling] * (high >= ceiling)
        if not floor < first < ceiling:
            self.close(symbol, first)
        elif touched:
            self.close(symbol, touched[0] if long else touched[-1])

    def buy(self, symbol, count, price):
        held = self.shares.get(symbol, 0)
        spent = count * price + abs(count * price) * (self.rules.cost_bps + self.rules.slippage_bps) / 10_000
        self.cash -= spent
        self.profit[symbol] = self.profit.get(symbol, 0) - spent
        adding = count * held >= 0
        self.basis[symbol] = self.basis.get(symbol, 0) + count * (price if adding else self.basis[symbol] / held)
        self.shares[symbol] = held + count

    def close(self, symbol, price):
        self.waiting.pop(symbol, None)
        if symbol in self.shares:
            self.buy(symbol, -self.shares[symbol], price)
            self.closed.append(self.profit.pop(symbol))
            del self.shares[symbol], self.basis[symbol]
