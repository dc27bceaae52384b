"""The words that the check knows, by the part that they play. Any other word is a WORD.

Phrases are separated by commas, `show{|s}` is 'show' or 'shows', and the longest phrase wins.
Hyphens and underscores count as spaces. The registry supplies the metrics' own names.
"""

_CASE = (
    "{claim|member|policy|patient|person|case|risk|customer|policyholder|account|enrollee|insured|row|file}"
)

GRAMMAR = {
    "DET": "the, a, an, its, our, their, my, your, such, both, all, those, some",
    "THIS": "this, these, which, all of this, all this",
    "THAT": "that",
    "WE": "we, i, you, us, it, they, them, there, one can",
    "HOW": "how, what",
    "WHO": "who, whom, whose, when, where, likely to",
    "BE": """is, are, was, were, be, been, being, {remain|look|seem|appear|become|stay|land}{|s|ed}, became,
        {come|comes|came} {in|out}, {turn|turns|turned} out, end{|s|ed} up, {stand|stands|stood|sit|sits} at""",
    "AUX": "will, shall, should, has, have, had, do, does, did, going to, bound to, expect{|s} to",
    "CAN": "can, able to, ability to, capable of, capability to, manage{|s|d} to, succeed{|s|ed} in, know{|s}",
    "OF": "of",
    "TO": "to, in order to, so as to",
    "FOR": "for, as for, in terms of, regarding, when it comes to",
    "IN": "in, on, at, across, over, into, per, among, under, during, about, after, around, near, throughout",
    "AND": "and, or, as well as, plus, &, along with, together with, but also, and also",
    "COMMA": "",
    "OPEN": "(, [",
    "CLOSE": "), ]",
    "COLON": ":, =, \N{EM DASH}, \N{EN DASH}, -, --, \N{ALMOST EQUAL TO}",
    "BAR": "|",
    "STOP": ";",
    "QUERY": "?",
    # Left out of the sentence: they change nothing that matters here.
    "SKIP": """very, more, most of all, quite, also, too, much, far, even, just, now, already, still, indeed,
        then, always, again, well and truly, not {only|just|merely}, {no|without|beyond} {|a|any} doubt,
        without question, in fact, of course, therein, alone, itself, themselves, own, pretty, fairly, ever,
        {we|i} {believe|think|argue|say|assert|feel}, a lot, so far, overall, out of sample, out of time,
        no {wonder|surprise}, not surprisingly, nothing short of, no less than, almost, et al""",
}

LINKS = {
    # The subject is evidence for the object.
    "SHOW": """{show|confirm|reflect|support|establish|reveal|suggest|signal|attest|highlight|affirm}{|s|ed|es|ing},
        {prov|demonstrat|indicat|ensur|illustrat|underscor|underlin|substantiat|corroborat|assur}{e|es|ed|ing},
        {impl|justif|certif|signif|testif}{y|ies|ied|ying}, guarantee{|s|d|ing}, shown, proven, evidenced,
        means, meant, meaning, {to|will|must|should|would|which|these|they|scores|values} mean, mean that,
        {tell|tells|told|telling}, says, {make|makes|made|making}, {point|points|pointed|pointing} to,
        {speak|speaks|speaking} to, translat{e|es|ed|ing} {|directly} {to|into}, {lead|leads|led|leading} to,
        result{s|ed|ing} in, {give|gives|gave|giving} {|us|you|finance} {|full|high|great} {confidence|assurance|comfort},
        evidence, proof, testament, {sign|indication|confirmation|demonstration}, vouch{|es} for, back{|s|ed} up,
        {enabl|enabling|enable|enables|allow|allows|allowing|let|lets|letting}, convince{|s|d}, equat{e|es|ing} to,
        correspond{|s|ing} to, equivalent to, amounts to, {bear|bears|borne} out, showcas{e|es|ing}""",
    "GIVE": "{deliver|yield|offer}{|s|ed|ing}, {giv|produc|provid|generat}{e|es|ed|ing}, gave, get{|s}",
    # What came before is the reason for what follows.
    "SO": """so, so that, in other words, put {simply|differently|another way}, simply put, i.e, ie, that is to say,
        {which|that|this} is why, it follows, {we|i} {|can} {conclude|infer|concluded}, in short, ergo, =>, ->,
        \N{RIGHTWARDS ARROW}, \N{RIGHTWARDS DOUBLE ARROW}, in {plain|practical|business} {terms|english|words}""",
    "THUS": """therefore, thus, hence, consequently, accordingly, thereby, as a {result|consequence},
        for {this|that} reason, on {this|that} {basis|evidence}, {because of|given|based on|thanks to} {this|that}""",
    # What follows is the reason.
    "BECAUSE": """because, because of, since, given, thanks to, owing to, due to, based on, on the {basis|strength} of,
        in {light|view} of, according to, judging {by|from}, going by, by virtue of, on account of, considering,
        {follow|follows} from, {rest|rests} on, witness, courtesy of""",
    "WITH": """with, as, using, via, through, achieving, reaching, scoring, posting, attaining, boasting, having,
        recording, hitting, see""",
    "BY": "by, from",
    "USE": """use{|s|d}, {rely|relies|relied} on, {report|adopt|select|employ|present}{|s|ed}, {comput|calculat|cit}{e|es|ed},
        chose, chosen, choose, look{|s|ed} at, serve{|s|d} as""",
    "CHECK": """{measur|evaluat|validat|judg|gaug|summaris|summariz}{e|es|ed|ing}, {assess|check|monitor}{|s|es|ed|ing},
        {verif|quantif}{y|ies|ied|ying}, tested, to test, {we|i} test, metric{|s}, indicator{|s}, yardstick, criterion,
        benchmarked, kpi""",
}

STANCE = {
    "NOT": """not, no, never, none, nothing, neither, nor, cannot, without, nobody, little, hardly, barely, scarcely,
        rarely, seldom, rather than, instead of, instead, as opposed to, unlike, regardless, irrespective, far from,
        {ignor|overstat|overestimat|exaggerat}{e|es|ed|ing}, blind, insensitive, invariant, unrelated, irrelevant, silent,
        independent{|ly}, fail{|s|ed|ing}, unable, lack{|s|ed|ing}, poor{|ly|er}, bad{|ly}, weak{|ly|er}, worse, worst, less,
        insufficient, inadequate, unsuitable, inappropriate, unproven, untested, unknown, unclear, uncertain, useless,
        separately, elsewhere, different{|ly}, differ{|s}, distinct, a separate, another {matter|question|thing},
        {hid|disguis|sacrific|replac|compar}{e|es|ing}, {mask|conceal|hurt|harm}{|s|ed|ing}, trade{|s|d} {off|offs},
        tradeoff{|s}, at the {expense|cost|price} of, correlate{|s|d} with, alongside, beyond, apart from, aside from,
        besides, in addition to, other than, doubt{|s|ful}, n/a, tbd, pending, limited, degrade{|s|d}, suffer{|s|ed},
        \N{BALLOT X}, \N{CROSS MARK}, \N{NOT EQUAL TO}, !=, coexist{|s}, compatible with, than it does""",
    "BUT": """but, however, yet, while, whilst, whereas, although, though, despite, in spite of, nevertheless,
        nonetheless, meanwhile, even {if|when|though|with|so}, on the other hand, {by|in} contrast, except""",
    "IF": "if, whether, unless, until, suppose, supposing, assuming, imagine, provided that, only {when|after|once|with}, why",
    "NEED": """need{|s|ed}, requir{e|es|ed|ing}, requirement{|s}, must, {have|has|had} to, want{|s|ed}, hop{e|es|ed|ing},
        {aim|goal|objective}{|s}, plan{|s} to, intend{|s|ed}, try, trying, next, future work, todo, remain{|s} to be,
        call{|s} for, depend{|s} on, matter{|s}, important, essential, critical, crucial, priority is, focus{|es|ed},
        car{e|es} about, should {|also|still} {check|test|verify|validate|measure|assess|confirm}, {turn|move|moved} {|on} to,
        make sure, to ensure, harder, difficult, challeng{e|es|ing}""",
    "MAYBE": "may, might, could, would, perhaps, maybe, possibly, potentially, sometimes, hint{|s|ed|ing}, arguably, tend{|s} to",
    # The sentence is about the mistake, or puts it in someone else's mouth.
    "MISTAKE": """mistak{e|es|en|enly}, wrong{|ly}, incorrect{|ly}, erroneous{|ly}, false{|ly}, untrue, myth{|s},
        fallac{y|ies|ious}, misconception{|s}, mis{use|uses|used|read|reads|reading|leading|leads|lead}, pitfall{|s}, trap{|s},
        mis{interpret|interprets|interpreted|interpretation|understanding|understood}, tempt{ing|ed|ation}, naive{|ly} to,
        {confus|conflat}{e|es|ed|ing}, {refus|reject}{e|es|ed|s|ing}, avoid{|s}, beware, invalid, unsupported, unfounded,
        unjustified, nonsense, forbid{|s|den}, prohibit{|s|ed}, disallow{|s|ed}, {common|category|an|classic} error, flawed,
        anti pattern{|s}, non sequitur, withdr{aw|ew|awn}, retract{|ed}, disagree{|s|d}, dispute{|s|d}, overclaim{|s|ing},
        as {if|though}, caution{|s}, warn{|s|ed|ing}, illusion, pretend{|s}, don'ts, object{|s|ed} to, struck""",
    "HEARSAY": """{assum|argu|believ}{e|es|ed}, assumption, belief, {assert|insist|contend}{|s|ed}, said, wrote, writes,
        think{|s}, thought, claimed, claiming, saying, stating, alleg{es|ed|edly}, supposedly, purported{|ly},
        {vendor|vendors|they|author|authors|deck|memo|people|paper|team|brochure|draft|card|someone} {claim|claims|say|says|states},
        {the|a|any} {|vendor's} {claim|idea|notion|statement|argument|suggestion|inference|sentence} that,
        {sentence|sentences|statement|statements|wording|phrases} {like|such as}, to {say|claim|write|conclude|infer}""",
    "LIMIT": """at {least|most}, above, below, exceed{|s|ed|ing}, {more|greater|less|higher|lower} than, >, <, >=, <=,
        \N{GREATER-THAN OR EQUAL TO}, \N{LESS-THAN OR EQUAL TO}, threshold{|s}, target{|s}, minimum, maximum, floor, ceiling,
        limit{|s}, cutoff, in excess of, or {more|less|better|higher|lower}, tolerance""",
}

SUBJECTS = {
    "AMOUNT": """cost{|s}, dollar{|s}, amount{|s}, severit{y|ies}, reserve{|s}, premium{|s}, price{|s}, losses, spend,
        spending, expenditure{|s}, expense{|s}, payment{|s}, payout{|s}, charges, bill{|s}, budget{|s}, pmpm, ultimates,
        monetary, financial, money, euro{|s}, pound{|s}, sterling, usd, indemnity, liabilit{y|ies}, ibnr, how much,
        {claim|loss|settlement|dollar} {size|sizes|value|values|figure|figures|numbers}, size of {|the|a|each} {claim|claims|loss},
        {expected|predicted|estimated|ultimate|incurred|paid} loss, loss {cost|costs|amount|amounts|ratio|ratios|pick|picks},
        loss {estimate|estimates|prediction|predictions|forecast|forecasts|projections}, cost of care, settlements,
        {indicated|charged|technical|premium|capitation} rates, rate level{|s}, tariff, pricing, reserving, budgeting,
        ratemaking, rate {setting|making}, costing, dollar for dollar, accruals""",
    "VALUED": "priced, reserved, costed, valued",
    "ESTIMATE": """{predict|forecast|project}{|s|ed|ing}, {prediction|projection|estimation}{|s}, estimat{e|es|ed|ing},
        predictor{|s}, estimator{|s}, predictive, modelled, modeled, fitted, expected, figures, numbers, values, output{|s}""",
    "ACTUAL": "actual{|s}, observed, paid, true, real, reality, realised, realized, incurred, truth, experience, outcomes",
    "MODEL": "model{|s}, algorithm{|s}, classifier, engine, tool, system, gbm, glm, xgboost, lightgbm, network, challenger",
    "CASE": f"""{_CASE}, {_CASE[:-1].replace("|", "s|")}s}}, policies, people, individuals, claimant{{|s}}, drivers,
        beneficiar{{y|ies}}, lives, transactions, applicants, instances, samples, observations, providers, queue, worklist""",
    # A class of cases, though it is named by their cost.
    "COSTLY": """{high|higher|highest|low|lower|lowest|top} {cost|costs|risk|spend|spending|need|severity|dollar|value|loss},
        {large|larger|largest|big|biggest|catastrophic|major|extreme|high|excess} {loss|losses|claim|claims|payouts|bills},
        {high|highest} {expenditure|expenditures|expenses|charges}, {|most} {costly|expensive|risky|severe|suspicious},
        costliest, riskiest, riskier, costlier, sickest, {high|top|big|super} {spenders|utilizers|utilisers}, fraud, frauds,
        fraudulent, worst {claims|risks|cases}, {good and bad|bad} risks, good {|risks} from bad""",
    "PROBABILITY": "probabilit{y|ies}, likelihood{|s}, chance{|s}, odds, propensit{y|ies}, risk {estimates|percentages}",
    "GROUP": """{segment|group|band|decile|tier|bucket|type|cohort|region|quintile|bracket|bin|year|month|quarter}{|s},
        class{|es}, categor{y|ies}, status, line{|s} of business, relativities""",
    "EACH": f"""each, every, individual, single, {{any|a}} {{given|one|single|particular|specific}}, individually,
        {{per|any}} {_CASE}, {{individual|line}} level, {_CASE} level, {_CASE} by {_CASE}, one by one""",
    "TOTAL": """total{|s}, aggregate{|s|d}, sum{|s|med}, {portfolio|book|aggregate|plan} level, portfolio, in {total|aggregate},
        on average, {whole|entire} book, book as a whole, overall {cost|costs|spend|level|losses}, bottom line,
        {average|mean} {predicted|prediction|actual|observed}""",
    "TOP": """top {decile|deciles|quintile|percentile|ventile}, top, first, {front|head} of the {queue|list}""",
    "PAIR": """pair{|s|wise}, random{|ly}, concordant, {higher|lower} {score|scores|probability|risk score}, outrank{|s},
        between""",
    # Things other than cases that get ranked.
    "RIVAL": """leaderboard, competition, kaggle, candidate{|s}, feature{|s}, variable{|s}, submission{|s}, hyperparameter{|s},
        second, third, entries, teams, methods, approaches, configurations, outlier{|s}, {among|of|ranking|rank|ranked|ranks} {|the|all} models""",
    "OTHER_SENSE": """impurity, inequality, concentrat{ed|ion|ions}, income, wealth, importance{|s}, split{|ting} criterion,
        node{|s}, plasma, dose{|s}, dosing, pharmacokinetic{|s}, skew{|ed}, unequal{|ly}""",
    # Evidence on amounts or probabilities that the registry does not hold.
    "STUDY": """backtest{|s|ed|ing}, back {test|tests|tested|testing}, residual{|s}, {re|}calibration, recalibrat{e|ed|ing},
        {lift|quantile|decile|reliability} {chart|charts|plot|plots|curve|curves|diagram|table}, double lift, audit{|s|ed},
        reconciliation, varia{nce|tion|bility}, {median|average|percentage|relative|typical} {|absolute} {error|miss},
        hosmer, isotonic, platt, {actual|predicted|observed} {vs|versus|against} {expected|predicted|actual|observed},
        confusion matrix, run off, runoff, rescal{ed|ing}""",
    # Their last word would mislead.
    "WORD": """{injury|accident|crash|disease|illness|symptom|collision} severity, {log|training|validation} losses,
        false {positive|positives|negative|negatives|alarm|alarms}, {computational|compute|training|review} cost{|s},
        {first|second|higher} order, order{|s} of magnitude, sort of, no claim{|s}, close {look|attention}, right {now|away},
        {sound|good|best} practice, weight loss, out of pocket, end to end, state of the art""",
}

PREDICATES = {
    "ACCURATE": """accurate{|ly}, precise{|ly}, reliabl{e|y}, dependabl{e|y}, trustworthy, exact, credible, sound, realistic,
        faithful{|ly}, on {target|point|the mark|the money}, spot on, dead on, to the {dollar|penny|cent}, adequate{|ly},
        with {|high|great|good|pinpoint|remarkable} {precision|accuracy|confidence}, nail{|s|ed}, bankable, believable,
        at face value, neither too high nor too low""",
    "CORRECT": "correct{|ly}, right, properly, appropriately",
    "ACCURACY": "accuracy, reliability, exactness, correctness, adequacy, fidelity, trustworthiness, closeness, precision of the",
    "TRUST": """trust{|ed}, {|be} relied {on|upon}, can {|safely} {rely|count|depend|bank} {on|upon}, {confident|confidence} in,
        counted on, depended {on|upon}""",
    "MATCH": """match{|es|ed|ing}, {equal|mirror|track}{|s|ed|ing}, agree{|s|d|ment}, align{|s|ed}, in line, clos{e|er|est},
        nearer, reconcile{|s|d}, {tie|ties|tied} {out|to}, {add|adds|added} up, {line|lines|lined} up, balance{|s|d},
        reproduce{|s|d}, unbiased, the same as, identical, come{|s} true""",
    "WITHIN": "within, off by",
    "CALIBRATED": "calibrated",
    "FIT": """suitable, suited, fit, ready, appropriate, safe, usable, valid, {good|accurate|reliable} enough, approved,
        qualifie{s|d}, {can|should} {|safely} {be used|use}""",
    "SET": "set{|s|ting}, book{|ed|ing}",
    "GOOD": """good, well, better, best, strong{|er|est|ly}, excellent, great{|er}, superior, outstanding, impressive, solid,
        high{|er|est}, effective{|ly}, robust, exceptional, remarkable, perfect{|ly}, superb, successfully, excel{|s}, stellar,
        improv{e|es|ed|ing|ement|ements}, sharp{|er}, gain{|s|ed}, {rose|rise|rises|risen|rising}, increase{|s|d}, jump{|s|ed},
        climb{|s|ed}, boost{|s|ed}, {went|goes|is} up, outperform{|s|ed}, beat{|s}, doubl{ed|es}, healthy, decent, optimal{|ly}""",
    "LOW": """low{|er|est}, small{|er|est}, tiny, minimal, negligible, tight{|er}, reduc{e|es|ed|ing|tion}, fell, fall{|s|en|ing},
        drop{|s|ped}, decrease{|s|d}, shr{ink|inks|ank|unk}, cut{|s}, halved, {went|goes|is|came} down, modest""",
    "ERROR": "error{|s}, miss{|es}",
    "RANK": """{rank|order|sort}{|s|ed|ing|ings}, rank order{|s|ed|ing}, prioriti{s|z}{e|es|ed|ing|ation}, triag{e|es|ed|ing},
        discriminat{e|es|ed|ing|ion|ive|ory}, separat{e|es|ed|ing|ion}, distinguish{|es|ed|ing}, differentiat{e|es|ing|ion},
        stratif{y|ies|ied|ying|ication}, segmentation, {tell|tells|telling} apart""",
    "FIND": """identif{y|ies|ied|ying|ication}, {find|spot|catch|pinpoint|detect}{|s|es|ed|ing}, found, caught, detection, spotting,
        flag{|s|ged|ging}, surfac{e|es|ed|ing}, {pick|picks|picking|single|singles} out, targeting, {put|puts|putting},
        {plac|rout}{e|es|ing}, {send|sends|push|pushes|bring|brings}""",
    "HOLD": "{contain|hold}{|s}, includ{e|es}, account{|s} for",
    "CLASSIFY": """classif{y|ies|ied|ying|ication|ications}, label{|s|ed|led}, categori{s|z}{e|es|ed}, diagnos{es|ed}, decisions, calls""",
    "SHARE": "share, proportion, fraction, percentage",
    "MOST": "most of, {|the} majority of, nearly all, the bulk of, half",
    "POWER": "power, ability, quality, performance, skill, capability",
}

WORDS = GRAMMAR | LINKS | STANCE | SUBJECTS | PREDICATES

# What else people call a registry metric, by its name there.
SPELLINGS = {
    "auc": """aucs, roc, roc {curve|score|area}, area under {|the} {curve|roc}, concordance {index|statistic}, c {stat|statistics},
        {|area under the} receiver {operating|operator} {|characteristic} {|curve}, auc {score|value|scores|values}""",
    "average_precision": "area under the precision recall curve, precision recall {auc|curve}",
    "gini": "ginis, gini {score|statistic}, accuracy ratio",
    "capture": "{|top} decile capture, detection rate, true positive rate",
    "lift": "{|top} decile lift, lift {ratio|factor}",
    "r2": "r ^ 2, r square",
    "total_ratio": "{predicted|expected} to {observed|actual} ratio, {e / a|p / a|e / o} {|ratio}, balance ratio",
}
# Metrics outside the registry that are blind to the same things as one inside it: (title, that one).
RELATIVES = {
    ("KS", "auc"): "ks, k s, kolmogorov smirnov",
    ("Concordance", "auc"): "concordance, somers d",
    ("Rank correlation", "gini"): "spearman {|correlation|rank correlation}, rank correlation, kendall tau",
    ("The Lorenz curve", "gini"): "lorenz curve",
    ("F1", "precision"): "f1, f1 score",
    ("MSE", "rmse"): "mse, {|mean} {squared|square} error",
    ("RMSLE", "rmse"): "rmsle",
    ("MAPE", "mae"): "mape, mean absolute {percentage|prediction} error",
    ("Absolute error", "mae"): "absolute error",
    (
        "Actual to expected",
        "total_ratio",
    ): "{actual|observed} {to|/} {expected|predicted} {|ratio}, {a / e|o / e} {|ratio}",
}
# Names that are everyday words too. They count as metrics only where they are used as one.
EVERYDAY = (
    "ap, precision, recall, lift, capture{|s|d}, capturing, sensitivity, net {value|savings}, ks, concordance"
)
