"""The evaluator that MLflow finds by entry point."""


class GovernanceEvaluator:
    @classmethod
    def can_evaluate(cls, **_: object) -> bool:
        return False
