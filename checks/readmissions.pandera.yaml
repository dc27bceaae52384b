# Readmissions within 30 days, one row per hospital stay.
# Copy it, and change the names and values to those of your own extract.
schema_type: dataframe
columns:
  id:
    unique: true
  patient_id:
    description: Patients return, so name this column in data.cluster.
    nullable: false
  readmit_30d:
    dtype: int64
    isin: [0, 1]
  sex:
    description: Another spelling would become a segment of its own, so it warns.
    nullable: true
    isin: {allowed_values: [Female, Male, Unknown], raise_warning: true}
  age_band:
    str_matches: '^\D?\d+ ?(- ?\d+|\+)\D?$'
  discharge_status:
    description: A patient who died or went to a hospice cannot be readmitted, and flatters the model.
    required: false
    notin: [Expired, Hospice]
  length_of_stay:
    required: false
    in_range: {min_value: 0, max_value: 365}
