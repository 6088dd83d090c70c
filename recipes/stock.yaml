# Stock for the mean demand runs out about every other time. The 0.9 quantile is the stock that is enough in 9 hours of
# 10, and `time` judges it on later days than it learned from. Refit as days come in, or the share may slip.
# For UCI's hourly bike sharing table, less `instant`, `casual` and `registered`: automl run stock --data FILE
version: 1
target: cnt
metric: {name: quantile, level: 0.9}
time: dteday
time_budget: 10
