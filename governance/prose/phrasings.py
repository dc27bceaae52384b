"""The ways in which people say that a model is good at something, as patterns over the lexicon's tags.

A CLAIM is a closely worded statement. A GIST has the same words in a looser order. A TOPIC only names the
question. Names that start with an underscore are parts that several of them share.
"""

# The noun phrase ends here. Nothing is said of cost in 'cost overruns' or 'costs above $50,000'.
_ENDS = """(?! [AMOUNT ESTIMATE]*
    ([WORD GROUP ORDER LIMIT PROBABILITY CASE COSTLY RIVAL INPUT RELATIVE] | IN MONEY))"""
_MOD = "[DET EACH ESTIMATE ACTUAL CASE TOTAL MODEL WORD THIS]"  # what may stand before a noun
_AMOUNT = f"{_MOD}{{0,4}} AMOUNT {_ENDS}"
_IT = "(WE | DET MODEL)"
_OF_WHAT = f"([FOR OF IN BY] ({_MOD} | [AMOUNT GROUP]){{1,4}} | THAT? {_IT} [GIVE ESTIMATE SET WORD])"
_IS = "[AUX CAN BE TO SHOW]{0,3} [BE CAN AUX IMPLY]"
_GUESS = "[ESTIMATE VALUED SET]"
# 'Are reliable', but not 'are reliable signals of' or 'are accurately recorded'.
_ON_TARGET = """((RIGHT | TRUST | GOOD? CALIBRATED) (?! [WORD SHOW INPUT MEASURE] [OF FOR TO] | WORD $)
    | MATCH (?= [TO WITH]? DET? WORD? [ACTUAL HOW AMOUNT] | [EDGE THAN IN FOR] | $)
    | WITHIN DET? WORD{0,2} [FIGURE AMOUNT SHARE])"""
_ANY = "[^ EDGE ORDER COSTLY WHO INPUT RELATIVE METRIC EVERYDAY PROBABILITY HIGH UNUSUAL GROUP LIMIT RIVAL]"
_PRAISE = "[RIGHT ACCURACY TRUST]"
_ESTIMATED = f"""(ESTIMATE OF? [DET EACH CASE TOTAL WORD GROUP ACTUAL]{{0,3}} AMOUNT+ {_ENDS}
    | AMOUNT ESTIMATE {_ENDS} | ESTIMATE OF? HOW {_ANY}{{1,4}} AMOUNT | ESTIMATE AMOUNT [DET EACH] CASE)"""
_RIGHTLY = f"""([RIGHT TRUST] | GOOD CALIBRATED) (AND WORD)? {_IT}? [AUX CAN BE]? ([IN FOR]? {_GUESS} OF?)?
    {_AMOUNT} ESTIMATE?"""


def _any(*ways: str) -> str:
    return " | ".join(ways)


DOLLARS_CLAIM = _any(
    # the predicted amounts are accurate; severity is estimated well; costs track the actuals
    f"""(ESTIMATE [CASE TOTAL WORD]?)? AMOUNT [ESTIMATE MODEL]{{0,2}} {_OF_WHAT}{{0,2}}
        (AND [WORD AMOUNT ESTIMATE]{{1,2}})? [THAT THIS]?
        ( {_IS} (WORD AND)? ({_GUESS} TO?)? {_ON_TARGET} | {_IS} ({_GUESS} GOOD | GOOD {_GUESS})
        | MATCH [TO WITH]? DET? [ACTUAL HOW] | IMPLY DET? ACTUAL AMOUNT )""",
    # the cost estimates are good
    f"AMOUNT ESTIMATE {_OF_WHAT}? ({_IS} | COLON) [GOOD RIGHT VERIFY] (?! WORD)",
    # accurately predicts costs; reliable reserves
    f"(?<!HOW) {_RIGHTLY} (?! [AMOUNT ESTIMATE]* BE [^ EDGE])",
    # good at estimating costs; better cost forecasts
    f"GOOD {_IT}? CAN? [IN FOR]? ESTIMATE OF? {_AMOUNT} | GOOD [CASE WORD]? AMOUNT ESTIMATE {_ENDS}",
    # predicts costs well; gets the dollars right
    f"""[ESTIMATE SET GIVE] {_MOD}{{0,4}} AMOUNT [AMOUNT ESTIMATE]? {_OF_WHAT}? TO?
        ([RIGHT GOOD] {_ENDS} | WITHIN FIGURE)""",
    # correctly priced; prices each policy accurately; accurate in dollars
    f"[RIGHT GOOD] VALUED | [VALUED PRICING] RIGHT | AMOUNT [DET EACH]? [CASE COSTLY] RIGHT {_ENDS}",
    f"VALUED GOOD | ACCURATE [TO IN] DET? AMOUNT {_ENDS}",
    # dollar errors are small
    f"(AMOUNT ESTIMATE? ERROR {_OF_WHAT}? {_IS}? | ERROR [IN FOR] {_AMOUNT} ESTIMATE? {_IS}) LOW",
    f"LOW (AMOUNT ESTIMATE? ERROR | ESTIMATE? ERROR [IN FOR] {_AMOUNT})",
    # predictions match the actual costs; estimates are within $500
    f"""ESTIMATE {_OF_WHAT}? {_IS}?
        ((MATCH [TO WITH]? | WITHIN FIGURE OF) {_AMOUNT} | (ACCURATE TO)? WITHIN MONEY)""",
    # suitable for reserving
    f"""[FIT ACCURATE TRUST] (WE | DET? [MODEL ESTIMATE]{{1,2}})? [FOR TO IN] (BE? USE [IN FOR TO])?
        [SET ESTIMATE]? {_MOD}{{0,2}} [COST LOSS] {_ENDS}""",
)
DOLLARS_GIST = _any(
    # an estimated amount, then praise; or praise, then an estimated amount
    f"""({_ESTIMATED} | LOSS {_ENDS} | AMOUNT {_ANY}{{1,4}} ESTIMATE) {_ANY}{{0,7}}
        ({_PRAISE} {_ENDS} | LOW ERROR | FIT ((?! [FOR TO WITH]) | . DET? [SET COST LOSS] {_ENDS}))""",
    f"""((?<!HOW) [ACCURATE TRUST] | CAN USE (?= [^ ORDER]* $) | HOW MATCH | [GOOD ACCURACY] IN (?=ESTIMATE))
        {_ANY}{{0,5}} {_ESTIMATED} (?! BE [^ EDGE TO])""",
    f"ESTIMATE DET CORRECT AMOUNT {_ENDS} | RIGHT AMOUNT [FOR TO] EACH",
    # predicted and actual costs agree; spend will be close to forecast; the gap between them is small
    f"MATCH {_ANY}{{0,3}} [ESTIMATE ACTUAL] AND [ESTIMATE ACTUAL] {_AMOUNT}",
    f"[ESTIMATE ACTUAL] AND [ESTIMATE ACTUAL] {_MOD}? AMOUNT {_IS}? MATCH",
    f"ACTUAL? AMOUNT {_IS} (MATCH TO | WITHIN FIGURE OF) DET? ESTIMATE",
    f"ERROR {_ANY}{{0,3}} AND {_ANY}{{0,2}} AMOUNT {_IS} LOW",
    # validates the cost estimates; they are validated by
    f"(?<=[VOUCH VERIFY]) [USE WITH]? [DET MODEL CASE]{{0,3}} {_ESTIMATED} (?! BE)",
    f"(?<=[VOUCH VERIFY]) DET AMOUNT+ (GIVES BY DET MODEL | THAT? {_IT} [GIVES ESTIMATE SET])",
    f"{_ESTIMATED} (?= {_IS} [VERIFY VOUCH] BY) | AMOUNT ESTIMATE MATCH $",
    # knows what a claim will cost; the model can predict costs
    f"(KNOW | (?<=[MODEL IT]) CAN ESTIMATE) (HOW {_ANY}{{1,4}} | [DET EACH]? CASE?) AMOUNT {_ENDS}",
    # use the predictions to set reserves
    f"""(FIT [DET THIS] ESTIMATE | [USE WITH] DET? {_ESTIMATED} | (?<=VOUCH) WITH {_IT})
        [FOR TO IN] SET? {_AMOUNT}""",
    "AMOUNT CAN [USE TRUST] DET MODEL? ESTIMATE",
    f"[USE WITH] (IT | [DET THIS] MODEL) [TO FOR] SET {_MOD}{{0,2}} LOSS {_ENDS}",
)
DOLLARS_TOPIC = _any(
    f"AMOUNT [ESTIMATE MODEL]{{0,2}} ACCURACY | AMOUNT ESTIMATE POWER | HOW {_RIGHTLY}",
    f"""(ACCURACY | POWER (?= OF DET? AMOUNT? ESTIMATE)) [OF IN FOR]? ({_MOD}{{1,4}} OF)? {_AMOUNT}
        (?! ESTIMATE? DET)""",
)

_ONE = "(?<!TOTAL) EACH [CASE ESTIMATE AMOUNT WORD]{0,2} (?<!WORD) (?![GROUP WORD])"  # not 'each region'
SINGLE_CLAIM = _any(
    # individual estimates are accurate; the estimate for each claim is right
    f"{_ONE} {_OF_WHAT}? {_IS} ({_GUESS}? {_ON_TARGET} | GOOD {_GUESS} | {_GUESS} GOOD)",
    f"[ESTIMATE AMOUNT] [FOR OF IN]? DET? {_ONE} {_IS} ({_ON_TARGET} | GOOD)",
    # accurate for every member; prices each policy correctly; fit for single claims
    f"[RIGHT TRUST] ({_GUESS} | AMOUNT | DET | {_IT}){{0,3}} ([FOR IN OF TO] | WORD TO)? DET? {_ONE}",
    f"[ESTIMATE AMOUNT GIVE] (DET AMOUNT OF)? {_ONE} [RIGHT GOOD]",
    f"FIT [FOR TO] [SET ESTIMATE AMOUNT]? {_ONE}",
)
SINGLE_GIST = _any(
    f"{_ONE} {_ANY}{{0,4}} {_PRAISE} {_ENDS} | ({_PRAISE} | GOOD) {_ANY}{{0,5}} {_ONE}",
    f"({_ONE} ERROR | ERROR [IN FOR] {_ONE}) {_IS} LOW",
)
SINGLE_TOPIC = f"{_ONE} ACCURACY | ACCURACY [OF IN FOR]? DET? {_ONE}"

CALIBRATION_GIST = (
    f"PROBABILITY {_OF_WHAT}? {_IS} {_ON_TARGET} | BE GOOD CALIBRATED | CALIBRATED ESTIMATE? PROBABILITY"
)

_WHOM = "[DET CORRECT THIS WORD OF]{0,3} (COSTLY CASE? | CASE)"
_WELL = "[GOOD RIGHT TRUST]"
CASE_ORDER_CLAIM = _any(
    # better at ranking claims; can identify high-cost members
    f"""({_WELL} | CAN | FIT) {_IT}? (WORD? [IN FOR TO])?
        (RANK {_WHOM} | FIND [DET CORRECT THIS WORD]{{0,3}} (COSTLY | CASE [WHO THAT FOR WORD TO]))""",
    # ranks claims by cost correctly; picks the right claims; puts the worst claims at the top
    f"RANK {_WHOM} ([BY FOR IN] [DET WORD CASE AMOUNT ESTIMATE COSTLY]{{1,3}})? {_WELL}",
    f"[RANK FIND] (DET CORRECT CASE | {_WHOM} ([IN TO] DET)? TOP) | FIND DET? COSTLY CASE? {_WELL}",
    # claims are well ordered; the risk ranking is good
    f"[CASE COSTLY] {_IS} ({_WELL} [RANK FIND] | [RANK FIND] {_WELL}) | CASE (BE RANK?)? IN DET CORRECT RANK",
    f"[CASE COSTLY] RANK {_IS} {_WELL} | {_WELL} CASE RANK",
)
CASE_ORDER_GIST = _any(
    "(?<=[MODEL WE AUX]) [RANK FIND] DET? (CASE WORD?)? COSTLY | HOLD MOST? DET? COSTLY",
    f"DET CORRECT CASE {_ENDS}",
    f"(?<!THAT) RANK {_WHOM} [^ EDGE METRIC]{{0,6}} {_WELL} {_ENDS}",
    f"{_WELL} [^ EDGE METRIC RIVAL]{{0,4}} (RANK {_WHOM} | FIND DET? COSTLY)",
    # the riskiest claims rise to the top; the claims at the top are the costliest
    "COSTLY CASE? [AUX BE WORD GOOD HIGH RANK FIND]{1,2} ([IN TO] DET)? TOP",
    "(TOP [FIGURE OF DET RANK WORD CASE]{1,4} | WORD CASE | CASE WE FIND) BE DET [COSTLY CORRECT]",
)
# These do not say what is ranked: 'it ranks well', 'a good ranking', 'ranking quality'.
ORDER_CLAIM = f"[MODEL WE] [AUX CAN]? RANK {_WELL} (?! [IN BY WITH]) | FIT [FOR TO] DET? [CASE WORD]? RANK"
ORDER_GIST = _any(
    f"RANK {_OF_WHAT}? {_IS} {_WELL}",
    f"{_WELL} ([IN FOR] DET? | DET | WORD FOR)? RANK (?! [DET OF WORD]{{0,3}} MODEL)",
    f"(?<=[VOUCH VERIFY]) ([USE WITH] {_IT} [FOR TO] | DET MODEL? CASE?) RANK",
)
ORDER_TOPIC = "RANK [POWER ACCURACY] | [POWER ACCURACY] OF DET? CASE? RANK | (?<=COLON) RANK (?=BAR)"

YIELD_GIST = _any(
    # the top 5% will catch 90% of the fraud; 90% of flagged claims are fraud
    f"[FIND EVERYDAY] IN? PERCENT OF {_WHOM} | TOP FIGURE [OF CASE]{{0,2}} AUX [FIND HOLD EVERYDAY] MOST",
    "PERCENT OF DET? (FIND CASE | CASE WE FIND | TOP) [^ EDGE]{0,4} BE",
)
_PART = "(PERCENT | NUMBER? SHARE)"
CLASSIFICATION_CLAIM = _any(
    # 67% of claims are classified correctly; correctly classifies 67%; gets 67% of them right
    f"""{_PART} [^ EDGE METRIC SHOW]{{1,7}}?
        ([CLASSIFY ESTIMATE FIND] RIGHT | CORRECT [CLASSIFY ESTIMATE]? | BE ACCURATE | MISCLASSIFY)""",
    f"(RIGHT [CLASSIFY ESTIMATE FIND] | MISCLASSIFY) [^ EDGE METRIC]{{0,5}}? {_PART}",
    f"[CLASSIFY ESTIMATE FIND GIVE] IN? {_PART} [^ EDGE]{{1,5}}? RIGHT",
    # right 67% of the time; 67% accurate; an accuracy of 67%
    f"(CORRECT [WORD CLASSIFY ESTIMATE]? [IN FOR]? | ACCURATE) IN? {_PART}",
    "PERCENT [CLASSIFY ESTIMATE]? [RIGHT ACCURACY] | ACCURACY WORD? [OF BE] IN? PERCENT",
)
