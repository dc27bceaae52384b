# Claim costs, one row per member and year: examples/members.csv.
# Copy it, and change the names and limits to those of your own extract.
schema_type: dataframe
columns:
  id:
    dtype: str
    unique: true
  person_id:
    nullable: false
  study_year:
    description: Year 1 has no prior cost, so it cannot be in the validation set.
    dtype: int64
    in_range: {min_value: 2, max_value: 5}
  site:
    dtype: int64
    isin: [1, 2, 3, 4, 5, 6]
  sex:
    isin: [F, M]
  age_band:
    isin: [0-17, 18-34, 35-49, 50+]
  exposure:
    description: The share of the year that was covered.
    dtype: float64
    in_range: {min_value: 0, max_value: 1, include_min: false}
  cost:
    description: Gross of recoveries. A cost over the limit is more often cents than a claim, so it warns.
    dtype: float64
    greater_than_or_equal_to: 0
    less_than_or_equal_to: {max_value: 1000000, raise_warning: true}
  prior_cost:
    dtype: float64
    greater_than_or_equal_to: 0
  gbm|log_model:
    description: Predictions are in dollars, and never on a log scale.
    regex: true
    dtype: float64
    greater_than_or_equal_to: 0
unique: [person_id, study_year]
