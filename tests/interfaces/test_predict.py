"""--predict on real estimators, logged as their authors log them. Expected values are the estimators' own."""

import json
import os
import shutil
import sys
import sysconfig
import zipfile
from decimal import Decimal
from pathlib import Path

import lightgbm
import mlflow
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xgboost
import yaml
from mlflow.models import infer_signature
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, TweedieRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from governance import DataError, SpecError, check
from governance.api.assess import Intake, assess
from governance.mlflow_io.model_files import load_pyfunc
from governance.spec.load import load_spec
from tests.support import COST, QUEUE, claims, governance, need, write_spec

FEATURES = ["driver age", "region", "zone"]
EVENT = {"column": "claimed", "positive": "yes", "unit": None, "high_cost_threshold": None}


def book(rows, seed):
    """Zones are digits held as text, which a CSV file cannot say."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "zone": random.choice(["1", "2", "10"], rows).astype(object),
            "exposure": random.uniform(0.2, 1, rows).round(2),
            "region": random.choice(["east", "north", "south", "west"], rows).astype(object),
            "driver age": random.integers(18, 80, rows),
        }
    )
    rate = (1 + 2 * (frame["zone"] == "10")) * (1 + (frame["region"] == "south")) * 30 / frame["driver age"]
    count = random.poisson(rate * frame["exposure"] / 2)
    return frame.assign(
        cost=(count * random.gamma(4, 250, rows)).round(2), claimed=np.where(count, "yes", "no")
    )


TRAIN = book(1500, 0)
HELD_OUT = book(600, 1).query("region != 'east'")  # so that the file's categories are not training's
RATE, CLAIMED = TRAIN["cost"] / TRAIN["exposure"], TRAIN["claimed"] == "yes"


def typed(frame):
    kinds = {name: TRAIN[name].astype("category").dtype for name in ("region", "zone")}
    return frame[FEATURES].astype(kinds)


def pipeline(last):
    encoder = OneHotEncoder(handle_unknown="ignore")
    return make_pipeline(
        make_column_transformer((encoder, FEATURES[1:]), (SimpleImputer(), FEATURES[:1])), last
    )


def saved(flavor, estimator, path="model", **options):
    pickled = {"serialization_format": "cloudpickle"} if flavor is mlflow.sklearn else {}
    flavor.save_model(estimator, str(path), pip_requirements=[], **pickled | options)


def sklearn_classifier():
    model = pipeline(LogisticRegression(max_iter=500)).fit(TRAIN, TRAIN["claimed"])  # it drops the rest
    saved(mlflow.sklearn, model)
    return model.predict_proba(HELD_OUT)[:, 1]


def sklearn_tweedie():
    model = pipeline(TweedieRegressor(power=1.5, max_iter=500))
    model.fit(TRAIN[FEATURES], RATE, tweedieregressor__sample_weight=TRAIN["exposure"])
    saved(mlflow.sklearn, model, signature=infer_signature(TRAIN[FEATURES]))
    return model.predict(HELD_OUT[FEATURES])


def lightgbm_classifier():
    model = lightgbm.LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1).fit(typed(TRAIN), TRAIN["claimed"])
    saved(mlflow.lightgbm, model, signature=infer_signature(TRAIN[FEATURES]))
    return model.predict_proba(typed(HELD_OUT))[:, 1]


def lightgbm_tweedie():
    rows = lightgbm.Dataset(typed(TRAIN), RATE, weight=TRAIN["exposure"])
    model = lightgbm.train({"objective": "tweedie", "num_threads": 1, "verbose": -1}, rows, 10)
    saved(mlflow.lightgbm, model)
    return model.predict(typed(HELD_OUT))


def xgboost_classifier():
    model = xgboost.XGBClassifier(n_estimators=10, n_jobs=1, enable_categorical=True).fit(
        typed(TRAIN), CLAIMED
    )
    saved(mlflow.xgboost, model, model_format="ubj")
    return model.predict_proba(typed(HELD_OUT))[:, 1]


def xgboost_tweedie():
    rows = xgboost.DMatrix(typed(TRAIN), RATE, weight=TRAIN["exposure"], enable_categorical=True)
    model = xgboost.train({"objective": "reg:tweedie", "nthread": 1}, rows, 10)
    saved(mlflow.xgboost, model, model_format="ubj")
    return model.predict(xgboost.DMatrix(typed(HELD_OUT), enable_categorical=True))


def predictions(spec, data=None, **options):
    """In the table's order, with the result."""
    result = check(spec, data=data, predict=True, tracking=False, rows="rows.parquet", **options)
    return pd.read_parquet("rows.parquet").sort_values("row")["predicted"].to_numpy(), result.assessment


def classifier_spec(**keys):
    model = {"uri": "model", "column": None, "output": "probability"} | keys
    return write_spec(model=model, target=EVENT, uses={"review_queue": QUEUE})


@pytest.mark.parametrize("train", [sklearn_classifier, lightgbm_classifier, xgboost_classifier])
def test_a_classifier_gives_the_probability_of_the_event(train):
    expected = train()
    HELD_OUT.to_csv("data.csv", index=False)
    found, assessment = predictions(classifier_spec())
    assert found == pytest.approx(expected, rel=1e-6)
    assert (assessment.model.predictions, assessment.verdict) == ("reproduced", "pass")
    assert "gives its class labels" in assessment.warnings[0].message


@pytest.mark.parametrize(
    "train",
    [sklearn_classifier, lightgbm_classifier, xgboost_classifier, lightgbm_tweedie, xgboost_tweedie],
)
def test_a_model_is_loaded_as_it_was_assessed(train):
    """The table has more columns than training had, in another order, and its categories are plain text."""
    expected, frame = train(), HELD_OUT.copy()
    model = load_pyfunc(Path("model"), as_assessed=True)

    def served(rows):
        return model.predict(rows).reshape(len(rows), -1)[:, -1]

    assert served(frame) == pytest.approx(expected)
    assert served(frame.iloc[[5]]) == pytest.approx(expected[5:6])
    assert np.isfinite(served(frame.iloc[[5]].assign(region="abroad"))).all()
    assert frame.equals(HELD_OUT)


@pytest.mark.parametrize(("given", "meant"), [(None, np.nan), (Decimal("0.5"), 0.5), ("0.5", 0.5)])
def test_a_number_held_as_an_object_is_not_taken_for_a_category(given, meant):
    def inputs(rows):
        return typed(rows).assign(
            zone=pd.Categorical(rows["zone"].astype(int), [1, 2, 10]), x=rows["exposure"]
        )

    booster = lightgbm.LGBMRegressor(n_estimators=10, n_jobs=1, verbose=-1).fit(inputs(TRAIN), TRAIN["cost"])
    saved(mlflow.lightgbm, booster)
    rows = HELD_OUT.assign(zone=HELD_OUT["zone"].astype(int), x=given)
    expected = booster.predict(inputs(HELD_OUT).assign(x=meant))
    assert load_pyfunc(Path("model"), as_assessed=True).predict(rows) == pytest.approx(expected)


@pytest.mark.parametrize("marked", ["auto", ["zone"]])
def test_an_ordered_category_of_digits_is_not_taken_for_a_number(marked):
    rows = pd.DataFrame({"zone": np.arange(400) % 4, "band": np.resize(["10", "20", "30", None, "20"], 400)})
    trained = rows.assign(band=pd.Categorical(rows["band"], ["10", "20", "30"], ordered=True))
    booster = lightgbm.LGBMRegressor(n_estimators=10, n_jobs=1, verbose=-1)
    booster.fit(trained, 9 * trained["band"].cat.codes + (rows["zone"] == 2), categorical_feature=marked)
    saved(mlflow.lightgbm, booster)
    model = load_pyfunc(Path("model"), as_assessed=True)
    assert model.predict(rows) == pytest.approx(booster.predict(trained))
    assert model.predict(rows[3:4].assign(band=None)) == pytest.approx(booster.predict(trained[3:4]))


def test_a_loaded_booster_takes_numbers_by_name_and_an_array_by_position():
    frame = TRAIN[["driver age", "exposure"]]
    booster = lightgbm.LGBMRegressor(n_estimators=5, n_jobs=1, verbose=-1).fit(frame, TRAIN["cost"])
    saved(mlflow.lightgbm, booster)
    model = load_pyfunc(Path("model"), as_assessed=True)
    for rows in (frame.iloc[:, ::-1], frame.to_numpy(), pd.DataFrame(frame.to_numpy())):
        assert model.predict(rows) == pytest.approx(booster.predict(frame))
    assert model.predict(frame.iloc[[3, 3]]) == pytest.approx(booster.predict(frame)[[3, 3]])
    with pytest.raises(lightgbm.basic.LightGBMError, match="number of features"):
        model.predict(frame.rename(columns={"exposure": "years"}))
    assert isinstance(model.get_raw_model(), lightgbm.LGBMRegressor)


def test_an_estimator_of_another_scikit_learn_is_named(monkeypatch):
    monkeypatch.setattr("sklearn.base.__version__", "1.5.2")
    sklearn_tweedie()
    spec = write_spec(model={"uri": "model", "column": None}, uses={"cost_estimation": COST})
    assert "saved with scikit-learn 1.5.2" in predictions(spec, HELD_OUT)[1].warnings[0].message


@pytest.mark.parametrize("train", [sklearn_tweedie, lightgbm_tweedie, xgboost_tweedie])
def test_a_tweedie_rate_is_multiplied_by_exposure(train):
    expected = train() * HELD_OUT["exposure"].to_numpy()
    HELD_OUT.to_csv("data.csv", index=False)
    model = {"uri": "model", "column": None, "per_exposure": True}
    spec = write_spec(model=model, data={"exposure": "exposure"}, uses={"cost_estimation": COST})
    assert predictions(spec)[0] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("file", ["data.csv", "data.parquet"])
def test_a_booster_takes_a_flag_that_has_gaps(file):
    def flagged(rows):
        return rows.assign(young=(rows["driver age"] < 30).astype("boolean").mask(rows["exposure"] < 0.3))

    def inputs(rows):
        return typed(rows).assign(young=flagged(rows)["young"]).drop(columns="driver age")

    model = lightgbm.LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1).fit(inputs(TRAIN), CLAIMED)
    saved(mlflow.lightgbm, model)
    getattr(flagged(HELD_OUT), f"to_{Path(file).suffix[1:]}")(file, index=False)
    assert predictions(classifier_spec(), file)[0] == pytest.approx(
        model.predict_proba(inputs(HELD_OUT))[:, 1]
    )


def test_features_in_another_order_and_a_new_category():
    expected = lightgbm_classifier()
    frame = HELD_OUT.assign(region=["abroad", *HELD_OUT["region"][1:]])
    found, assessment = predictions(classifier_spec(features=FEATURES[::-1], categorical=["zone"]), frame)
    assert found[1:] == pytest.approx(expected[1:])
    assert "'region' has categories that are new" in assessment.warnings[0].message
    assert "in 1% of the rows" in assessment.warnings[0].message


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: rows.drop(columns="zone"), "takes 'zone', which it was not given"),
        (lambda rows: rows.assign(region="R" + rows["zone"]), "No value of 'region' is a category"),
    ],
)
def test_a_table_that_the_model_was_not_trained_on(change, words):
    lightgbm_classifier()
    with pytest.raises(DataError, match=words):
        predictions(classifier_spec(), change(HELD_OUT))


def test_xgboost_that_kept_no_categories_takes_only_the_callers_own():
    expected = xgboost_classifier()
    booster = xgboost.Booster(model_file="model/model.ubj")
    old = json.loads(booster.save_raw("json"))
    old["learner"]["gradient_booster"]["model"].pop("cats", None)  # as releases before 3.1 wrote it
    xgboost.Booster(model_file=bytearray(json.dumps(old).encode())).save_model("model/model.ubj")
    with pytest.raises(DataError, match="does not keep the categories of region, zone"):
        predictions(classifier_spec(categorical=FEATURES[1:]), HELD_OUT)
    assert predictions(classifier_spec(), HELD_OUT.assign(**typed(HELD_OUT)))[0] == pytest.approx(expected)


def scripted(body, path="model", header="", **options):
    """A pyfunc whose predict is `body`, on `rows`."""
    Path("script.py").write_text(
        f"import os, sys, ctypes, mlflow\n{header}\n"
        "class Model(mlflow.pyfunc.PythonModel):\n"
        f"    def predict(self, context, model_input, params=None):\n        rows = model_input; {body}\n"
        "mlflow.models.set_model(Model())\n"
    )
    mlflow.pyfunc.save_model(path, python_model="script.py", pip_requirements=[], **options)


def test_a_segfault_is_exit_2_with_its_cause():
    scripted("print('noise'); ctypes.string_at(0)")
    described = yaml.safe_load(Path("model/MLmodel").read_text())
    described["flavors"]["python_function"]["python_version"] = "3.7.1"
    Path("model/MLmodel").write_text(yaml.dump(described))
    claims().to_csv("data.csv")
    done = governance(
        "check", write_spec(), "--model", "model", "--predict", "--no-tracking", "--format", "json"
    )
    (error,) = json.loads(done.stdout)["errors"]
    assert (done.returncode, done.stderr) == (2, "")
    assert all(words in error["message"] for words in ("Segmentation fault", "Python 3.7.1", "--env-manager"))


@pytest.mark.parametrize(("body", "words"), [("sys.exit(0)", "SystemExit"), ("os._exit(0)", "exit code 0")])
def test_a_model_that_exits_with_0_does_not_pass(body, words):
    scripted(body)
    with pytest.raises(DataError, match=words):
        predictions(write_spec(model={"uri": "model"}), claims())


def test_a_signature_sets_the_types_and_its_refusal_names_no_row():
    signature = infer_signature(claims()[["id", "member", "prior"]].astype({"member": float}))
    scripted("return rows['prior'] + 0 * rows['member']", signature=signature)
    spec = write_spec(model={"uri": "model"})
    assert list(predictions(spec, claims())[0]) == list(claims()["prior"])
    with pytest.raises(DataError, match="column prior") as raised:
        predictions(spec, claims().assign(prior=pd.Timestamp("2026-01-01")))
    assert "claim-000" not in str(raised.value)
    assert "column prior" in raised.value.problems[0].message


def test_types_that_neither_side_names_are_said_to_be_guesses():
    scripted("return rows['prior']")
    claims().to_csv("data.csv", index=False)
    spec = write_spec(model={"uri": "model"})
    assert "the type of 'member', which it got as numbers" in predictions(spec)[1].warnings[0].message
    assert predictions(spec, claims())[1].warnings == ()


def test_a_model_that_cannot_predict_is_told_what_it_got():
    scripted("return rows['region'].cat.codes")
    with pytest.raises(DataError, match=r"(?s)under 'features'.*'id' and 'region' as text.*'categorical'"):
        predictions(write_spec(model={"uri": "model"}), claims())


def test_a_look_up_names_the_registry_and_makes_none():
    claims().to_csv("data.csv")
    call = ("check", write_spec(model={"uri": "models:/claims/1"}))
    assert "there is no registry at" in governance(*call, "--no-tracking").stderr
    assert not list(Path().glob("mlflow.db*"))
    assert "MLFLOW_TRACKING_URI" in governance(*call).stderr


def function_of(answer, frame, **spec):
    assessed = assess(load_spec(write_spec(**spec)), Intake(frame, predict=answer))
    return pa.concat_tables(assessed.rows()).to_pandas()


@pytest.mark.parametrize(
    ("names", "keys", "chosen"),
    [
        ([0, 1], {}, 1),
        (["yes", "no"], {}, 0),
        (["proba_0", "proba_1"], {}, 1),
        (["a", "b"], {"output_column": "a"}, 0),
        (["a", "b"], {}, None),
        (["a", "b"], {"output_column": "c"}, None),
    ],
)
def test_which_of_several_columns_is_assessed(names, keys, chosen):
    chance = HELD_OUT["driver age"].to_numpy() / 100
    table = pd.DataFrame(dict(zip(names, [chance, 1 - chance], strict=True)))
    spec = {"model": {"output": "probability"} | keys, "target": EVENT, "uses": {"review_queue": QUEUE}}
    if chosen is None:
        with pytest.raises(DataError, match="output_column"):
            function_of(lambda rows: table, HELD_OUT, **spec)
    else:
        found = function_of(lambda rows: table, HELD_OUT, **spec).sort_values("row")["predicted"]
        assert list(found) == list(table.iloc[:, chosen])


def test_a_model_sees_neither_the_target_nor_old_predictions_and_may_reorder_its_answer():
    seen, frame = [], claims().set_axis(np.arange(2000) + 7)

    def shuffled(rows):
        seen.extend(rows)
        return rows["prior"].sample(frac=1, random_state=0)

    assert list(function_of(shuffled, frame).sort_values("row")["predicted"]) == list(frame["prior"])
    assert seen == ["id", "member", "region", "prior"]
    with pytest.raises(DataError, match="each of 2,000 rows, and gave 1,999"):
        function_of(lambda rows: rows["prior"].to_numpy()[1:], frame)


@pytest.mark.parametrize(
    ("spec", "options", "words"),
    [
        ({"model": {"uri": "model", "column": None}}, {}, "Add --predict"),
        (
            {"baselines": {"old": {"uri": "model", "output": "amount"}}},
            {},
            r"baselines\.old .* Add --predict",
        ),
        ({"model": {"per_exposure": True}, "data": {"exposure": "prior"}}, {}, "per_exposure multiplies"),
        ({}, {"predict": True}, "needs model.uri or --model"),
        ({}, {"env_manager": "uv"}, "Add --predict"),
        ({}, {"env_manager": "conda", "predict": True}, "local, uv or virtualenv"),
    ],
)
def test_a_call_that_cannot_predict(spec, options, words):
    with pytest.raises(SpecError, match=words):
        check(write_spec(**spec), data=claims(), tracking=False, **options)


def test_a_retrain_and_its_champion_are_recorded_by_number(monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    client = mlflow.MlflowClient()
    client.create_registered_model("claims")
    for column in ("prior", "pred"):
        scripted(f"return rows['{column}']", column)
        client.create_model_version("claims", (tmp_path / column).as_uri())
    spec = write_spec(
        model={"uri": "models:/claims/1", "column": "fresh"},
        baselines={"champion": {"uri": "models:/claims@production", "output": "amount"}},
        uses={"review_queue": QUEUE | {"require": [{"metric": "auc", "beats": "champion"}]}},
    )
    options = {"data": claims(), "model": "models:/claims/2", "predict": True, "tracking": False}
    with pytest.raises(DataError, match=r"spec\.yaml:\d+: No version is at .* first deployment"):
        check(spec, **options)
    client.set_registered_model_alias("claims", "production", "1")
    found = check(spec, **options).assessment
    champion = found.baselines["champion"]
    assert (found.model.uri, champion.uri, champion.predictions) == (
        "models:/claims/2",
        "models:/claims/1",
        "reproduced",
    )
    assert found.digests.baselines["champion"] not in (None, found.digests.model)
    uses = {"review_queue": QUEUE | {"require": [{"metric": "auc", "beats": "champion"}]}}
    columns = write_spec(baselines={"champion": {"column": "prior", "output": "amount"}}, uses=uses)
    assert found.uses == check(columns, data=claims(), tracking=False).assessment.uses


def test_the_models_own_environment_is_built_and_used(monkeypatch, tmp_path):
    """The model needs a wheel that only its environment has. It lends the other libraries."""
    need(shutil.which("uv", path=os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])), "uv")
    scripted("import only_there; return rows['prior'] * only_there.FACTOR")
    wheel = "only_there-1-py3-none-any.whl"
    with zipfile.ZipFile(Path("model", wheel), "w") as files:
        files.writestr("only_there.py", "FACTOR = 2")
        files.writestr("apart.pth", "import os; os.environ.get('PYTHONPATH') and os._exit(3)")
        files.writestr("lent.pth", str(Path(mlflow.__file__).parents[1]))
        files.writestr(
            "only_there-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: only_there\nVersion: 1\n"
        )
        files.writestr("only_there-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        files.writestr("only_there-1.dist-info/RECORD", "")
    environment = {"python": sys.executable, "build_dependencies": [], "dependencies": [f"./{wheel}"]}
    Path("model/python_env.yaml").write_text(yaml.dump(environment))
    for name, value in {
        "UV_OFFLINE": 1,
        "UV_NO_CACHE": 1,
        "MLFLOW_ENV_ROOT": tmp_path / "environments",
    }.items():
        monkeypatch.setenv(name, str(value))
    spec = write_spec(model={"uri": "model"})
    with pytest.raises(DataError, match="only_there"):
        predictions(spec, claims())
    assert list(predictions(spec, claims(), env_manager="uv")[0]) == list(2 * claims()["prior"])
