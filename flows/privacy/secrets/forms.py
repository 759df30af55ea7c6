"""Secrets that their form gives away."""

import re

from openworld.flows.privacy.matching import Rule

_PREFIXES = """
    sk- sk_ pk_live_ pk_test_ rk_live_ rk_test_ whsec_ sq0atp- sq0csp- shpat_ shpss_ shpca_ shppa_
    ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- glptt- glrt- gldt- glcbt- gloas- ATATT3 ATBB dckr_pat_
    npm_ pypi-AgE rubygems_ AKCp hvs. hvb. dp.pt. dp.st. ops_eyJ AGE-SECRET-KEY- tskey-
    AIza ya29. GOCSPX- dop_v1_ doo_v1_ dor_v1_ dapi sbp_ sb_secret_ pscale_ nfp_ fo1_ pul- HRKU-
    hf_ gsk_ r8_ xai- pplx- lsv2_ nvapi- tvly- pcsk_ csk- jina_ e2b_
    glsa_ glc_ sntrys_ sntryu_ NRAK- dt0c01. PMAK- lin_api_ ntn_ figd_ pat-na1- pat-eu1- xkeysib- SG.
""".split()  # noqa: SIM905 - a list would take a line for each
_START = r"(?a)(?<![\w-])"
# A name such as npm_config_registry or sk-learn-tutorial has no long run with a digit or a capital.
_PREFIXED = (
    rf"{_START}(?=[\w+/=.-]{{19}}|[spr]k_(?:live|test)_|whsec_)(?:{'|'.join(map(re.escape, _PREFIXES))})"
    r"(?=[\w+/=.-]{0,80}?(?:[0-9A-Z][0-9A-Za-z]{7}|[a-z]{20}))[\w+=-]{6,}+(?:\.[\w-]{16,}+|/[\w+=-]++)*+"
)
_FORMS = {
    ("xox", "xapp-"): rf"{_START}(?:xox[a-z]|xapp)-[\w-]{{10,}}+",  # Slack
    ("akia", "asia"): rf"{_START}(?:AKIA|ASIA)[0-9A-Z]{{16,}}+",  # AWS
    ("sk", "key-"): rf"{_START}(?:SK|key-)[0-9a-f]{{32}}",  # Twilio, Mailgun
    ("eyj",): rf"{_START}eyJ[\w-]{{8,}}+(?:\.[\w-]*+){{2,4}}",  # JSON web tokens
    ("hooks.slack.com/", "/api/webhooks/", "/webhookb2/"): (
        r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|/api/webhooks(?=/\d{17})|/webhookb2)/([\w/@-]{20,}+)"
    ),
    # A key that was cut short has no last line, so its body is told by its long runs of base64.
    ("-----begin ",): (
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----"
        r"(?:(?:[^-]|-(?!----))*+-----END [A-Z ]{0,40}-----|(?:[\s\d→]{0,16}[\w+/=]{16,}+)*+)"
    ),
}
# A password may hold the signs that end a host's name, unless what comes before them is a port.
_URL_PASSWORD = (
    r"://[^\s:/?#\"\[]{0,256}+:"
    r"([^\s/?#\"]{1,256}(?=@)|(?!\d{1,5}[/?#]|[/\\{$])[^\s\"]{1,256}?(?=@[^\s@/]{0,256}+(?!@)))@"
)
_WITHOUT_PREFIX = (  # Telegram, Microsoft Entra, Mailchimp
    r"(?a)(?<!\d)\d{8,10}:AA[\w-]{33}|(?<![\w~.-])[\w~.-]{3}\dQ~[\w~.-]{31,34}|\b[0-9a-f]{32}-us\d\d?\b"
)
# Any vendor's prefix, before more random characters than the ids of most objects have.
_ANY_PREFIX = (
    r"(?a)(?<![\w-])(?:(?:[a-z][a-z\d]{0,11}|[A-Z]{2,12})[_~-]){1,3}"
    r"(?=[^\W_]{0,32}?\d)(?=[^\W_]{0,32}?[a-z])(?=[^\W_]{0,32}?[A-Z])"
    r"(?![^\W_]{0,32}?[a-z]{10})[^\W_]{32,}+[\w-]*+"
)

URL_PASSWORD = Rule(["://"], _URL_PASSWORD)
BY_FORM = (
    Rule(_PREFIXES, _PREFIXED),
    *(Rule(words, pattern) for words, pattern in _FORMS.items()),
    URL_PASSWORD,
    Rule([":aa", "q~", "-us"], _WITHOUT_PREFIX, reach=40),
)
LIKELY_KEYS = Rule((), _ANY_PREFIX, clue=rb"-[0a]{32}[-0a]*+", reach=40)
