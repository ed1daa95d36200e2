"""The steps of a walkthrough: their numbers, their words and the reasons behind them."""
