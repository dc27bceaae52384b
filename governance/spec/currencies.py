"""Which currencies a sign or a code can stand for."""

_DOLLARS_AND_PESOS = "USD CAD AUD NZD SGD HKD TWD MXN ARS CLP COP"
_OTHER_CODES = "CHF PLN CZK HUF RON ZAR AED SAR ILS TRY THB MYR IDR PHP KRW NGN KES EGP RUB"
_SIGNS = {
    "$": _DOLLARS_AND_PESOS,
    "€": "EUR",
    "£": "GBP",
    "¥": "JPY CNY",
    "₹": "INR",
    "₩": "KRW",
    "₪": "ILS",
    "₺": "TRY",
    "KR": "SEK NOK DKK ISK",
    "ZŁ": "PLN",
    "KČ": "CZK",
    "R$": "BRL",
    "US$": "USD",
    "C$": "CAD",
    "CA$": "CAD",
    "A$": "AUD",
    "AU$": "AUD",
    "NZ$": "NZD",
    "HK$": "HKD",
    "S$": "SGD",
}
ALL_CURRENCIES = frozenset(" ".join([*_SIGNS.values(), _OTHER_CODES]).split())
CURRENCIES = {code: frozenset([code]) for code in ALL_CURRENCIES} | {
    sign: frozenset(codes.split()) for sign, codes in _SIGNS.items()
}
