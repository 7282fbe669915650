"""How fast has carbon dioxide risen at Mauna Loa?

weekly.csv is in the public domain: C. D. Keeling and T. P. Whorf (2004), "Atmospheric CO2
concentrations derived from flask air samples at sites in the SIO network", Carbon Dioxide
Information Analysis Center, as statsmodels distributes it.
"""

import pandas as pd

weekly = pd.read_csv("weekly.csv", index_col="date", parse_dates=True, date_format="%Y%m%d").co2
yearly = weekly.groupby(weekly.index.year).mean()
decades = yearly.diff().groupby(yearly.index // 10 * 10).mean().rename("ppm a year")

print(f"{weekly.count()} readings, and {weekly.isna().sum()} weeks missing")
print(decades.rename_axis("decade").round(2).to_frame())
yearly.round(2).to_csv("yearly.csv")

axes = weekly.plot(label="weekly", linewidth=0.7, ylabel="ppm", title="CO₂ at Mauna Loa")
weekly.rolling(52, min_periods=40, center=True).mean().plot(ax=axes, label="yearly mean")
axes.legend()
