"""Redaction rules for credentials that have a recognisable format, wherever they occur.

The list of services, and their tokens' prefixes and lengths, follow the public rules of gitleaks.
"""

import re

from hardwon.signals.redaction.rule import START, PatternMatch, Rule
from hardwon.signals.redaction.value_heuristics import is_random

_KEY_FORMATS = {
    # Models
    "Anthropic": r"sk-ant-[\w-]{20,}",
    "OpenAI, OpenRouter": r"sk-(?:proj|svcacct|admin|or-v1)-[\w-]{20,}",
    "OpenAI's older keys, DeepSeek, LiteLLM": r"sk-[A-Za-z0-9]{20}[\w-]*",
    "Groq, xAI, Perplexity, Replicate": r"(?:gsk_|xai-|pplx-|r8_)[A-Za-z0-9]{30,}",
    "Hugging Face": r"(?:hf|api_org)_[A-Za-z0-9]{30,}",
    "LangSmith": r"lsv2_(?:pt|sk)_\w{30,}",
    "Bedrock": r"(?:ABSK|bedrock-api-key-)[A-Za-z0-9+/]{28,}=*",
    # Code and packages
    "GitHub": r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}",
    "GitLab": r"(?:gl(?:pat|ptt|dt|rt|cbt|oas|soat|agent|ft|ffct|imt)-|GR1348941)[\w-]{20,}(?:\.[\w-]+)*",
    "Atlassian": r"ATATT3[\w=-]{30,}",
    "Sonar, Sourcegraph": r"(?:sq[apu]|sgp)_\w{40,}",
    "npm, Prefect": r"(?:npm|pnu)_[A-Za-z0-9]{36,}",
    "PyPI": r"pypi-Ag[\w-]{30,}",
    "RubyGems, Clojars": r"(?:rubygems|CLOJARS)_[A-Za-z0-9]{48,}",
    "Docker Hub": r"dckr_(?:pat|oat)_[\w-]{20,}",
    "Artifactory": r"(?:AKCp|cmVmd)[A-Za-z0-9]{55,}",
    "Harness": r"[ps]at\.[\w-]{22}\.[\w.]{40,}",
    "Octopus": r"API-[A-Z0-9]{26,}\b",
    "Postman": r"PMAK-[A-Fa-f0-9-]{50,}",
    # Clouds and databases
    "Google": r"AIza[\w-]{30,}|GOCSPX-[\w-]{20,}|ya29\.[\w.-]{20,}|1//0[\w-]{30,}",
    "AWS": r"(?:AKIA|ASIA|ABIA|ACCA|A3T[A-Z0-9])[A-Z0-9]{16}\b",
    "Alibaba, Yandex": r"LTAI[A-Za-z0-9]{16,}|AQVN[\w-]{35,}",
    "Cloudflare": r"v1\.0-[a-f0-9]{24}-[a-f0-9]{100,}",
    "DigitalOcean": r"do[opr]_v1_[a-f0-9]{40,}",
    "Fly": r"(?:fo1|fm1[ar]|fm2)_[\w+/=-]{40,}",
    "Heroku, Scalingo, OpenShift": r"(?:HRKU-|tk-us-|sha256~)[\w-]{36,}",
    "Pulumi, Infracost, Adobe": r"(?:pul|ico|p8e)-[A-Za-z0-9]{32,}",
    "Databricks": r"dapi[a-f0-9]{32,}(?:-\d)?",
    "Supabase": r"sbp_[a-f0-9]{40,}|sb_secret_[\w-]{20,}",
    "PlanetScale": r"pscale_(?:tkn|oauth|pw)_[\w=.-]{32,}",
    "ClickHouse": r"4b1d[a-f0-9]{0,20}[g-zG-Z][A-Za-z0-9]{17,37}\b",  # A commit's hash is all hexadecimal.
    "Airtable": r"pat[A-Za-z0-9]{14}\.[a-f0-9]{64}",
    # Secret managers
    "Vault": r"hv[sbr]\.[\w-]{24,}",
    "Authress": r"(?:sc|ext|scauth|authress)_\w{5,30}\.\w{4,6}\.acc[\w-]{11,}\.[\w+/=-]{30,}",
    "42": r"s-s4t2\w\w-[a-f0-9]{64}",
    "1Password": r"A3-[A-Z0-9]{6}-[A-Z0-9-]{29,}|ops_eyJ[\w+/=-]{100,}",
    "Doppler": r"dp\.(?:pt|st|sa|ct)\.[\w.]{40,}",
    "age": r"AGE-SECRET-KEY-1[A-Z0-9]{50,}",
    # Messages
    "Slack": r"(?:xoxe\.)?(?:xox[abeoprs]|xapp)-[A-Za-z0-9-]{10,}",
    "Telegram": r"(?:bot)?\d{8,10}:AA[\w-]{30,}",
    "SendGrid": r"SG\.[\w.=-]{40,}[\w-]",
    "Twilio": r"(?:SK|AC)[A-Fa-f0-9]{32}\b",
    "Brevo": r"xkeysib-[a-f0-9]{64}-\w+",
    "Mailgun": r"key-[a-f0-9]{32}\b",
    "Facebook": r"EAA[CM][A-Za-z0-9]{100,}",
    # Payments and shipping
    "Stripe": r"[sr]k_(?:live|test|prod)_[A-Za-z0-9]{10,}|whsec_[A-Za-z0-9+/=]{24,}",
    "Square": r"sq0(?:atp|csp)-[\w-]{22,}|EAAA[\w-]{60}\b",
    "Shopify": r"shp(?:at|ca|pa|ss)_[a-fA-F0-9]{32,}",
    "Flutterwave": r"FLWSECK(?:_TEST)?-[\w-]{12,}",
    "Duffel, Shippo": r"(?:duffel|shippo)_(?:live|test)_[\w=-]{40,}",
    "EasyPost": r"EZ[AT]K[A-Za-z0-9]{54}",
    # Monitoring and others
    "Sentry, Grafana": r"(?:sntry[su]|glsa|glc)_[\w+/=]{32,}|eyJrIjoi[A-Za-z0-9]{60,}=*",
    "Dynatrace": r"dt0[cs]\d\d\.[A-Za-z0-9.]{80,}",
    "New Relic": r"NR(?:AK|II|JS)-[A-Za-z0-9-]{19,}",
    "Linear, Notion, ReadMe": r"(?:lin_api|ntn|rdme)_[A-Za-z0-9]{36,}",
    "Typeform, Frame.io, Defined Networking": r"(?:tfp_|fio-u-|dnkey-)[\w.=-]{59,}",
    "SettleMint": r"sm_[aps]at_[A-Za-z0-9]{16}",
    "JWT": r"ey[\w-]{9,}\.ey[\w-]{5,}(?:\.[\w-]*[\w-]=*)?",
    "JWT in Base64": r"ZXlK(?:aGJHY2lPaU|MGVYQWlPaU|cmFXUWlP)[\w+/=-]{40,}",
    "Private key in Base64": r"LS0tLS1CRUdJTiB(?:QUklW|SU0EgUFJJ|FQyBQUkl|PUEVOU1NI)[\w+/=-]{40,}",
}
# These begin with random characters, so each is keyed by a fixed part that serves as its prefilter.
_MARKED_FORMATS = {
    r"\dQ~": r"[\w~.]{3}\dQ~[\w~.-]{31,}",  # Azure
    r"\.atlasv1\.": r"[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{60,}",  # Terraform
    r"-us\d": r"[a-f0-9]{32}-us\d\d?\b",  # Mailchimp
    r"_mmk": r"[A-Za-z0-9]{6}_[A-Za-z0-9]{29}_mmk",  # MaxMind
}

LINE_BREAK = r"(?:[\s>+#:|-]|\\+[nr]|\d+(?:[\t:|]|→))*"
"""Matches the gap between two lines of a file that is shown with line numbers, as a diff, or in a JSON string."""

_KEY_LINE = r"[A-Za-z0-9+/=]{16,}"
_KEY_BEGIN = r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
_KEY_END = r"-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
_KEY_HEADERS = rf"(?:{LINE_BREAK}(?:Proc-Type|DEK-Info|Version|Comment): [\w ,.-]*)*"
_KEY_TAIL = rf"(?:{LINE_BREAK}[A-Za-z0-9+/=]+){{0,2}}{LINE_BREAK}{_KEY_END}"

_WEBHOOK = (
    r"hooks\.slack\.com/(?:services|workflows|triggers)|discord(?:app)?\.com/api/webhooks|\.webhook\.office\.com/\w+"
)
# A Kubernetes Secret's values have any names. `kubectl` prints them before the kind, and people write them after it.
_KUBERNETES_KIND = r"kind: Secret\b"
_KUBERNETES_DATA = r"(?:stringD|\bd)ata:\n[ \t]+((?:[\w.-]+: \S[^\n]*\n[ \t]+)*[\w.-]+: \S[^\n]*)"


def _holds_values(hit: PatternMatch) -> bool:
    return re.search(r"""(?m): ["']?[\w+/]""", hit.value) is not None


RULES = (
    Rule("secret", f"{START}({'|'.join(_KEY_FORMATS.values())})"),
    *(Rule("secret", f"{START}({form})", prefilter=mark) for mark, form in _MARKED_FORMATS.items()),
    # Output may be truncated, so a private key may lack either end.
    Rule("secret", f"({_KEY_BEGIN}{_KEY_HEADERS}(?:{LINE_BREAK}{_KEY_LINE})+(?:{_KEY_TAIL})?)", prefilter=_KEY_BEGIN),
    Rule("secret", f"{START}((?:{_KEY_LINE}{LINE_BREAK})+{_KEY_TAIL})", prefilter=_KEY_END),
    Rule("secret", rf"(?:{_WEBHOOK})/([\w/@+-]{{20,}})"),
    Rule("secret", r'"auth": ?"([A-Za-z0-9+/=]{16,})"', is_random),
    Rule(
        "secret",
        rf"{_KUBERNETES_KIND}\n(?:[ a-z][^\n]*\n)*?{_KUBERNETES_DATA}",
        _holds_values,
        prefilter=_KUBERNETES_KIND,
    ),
    Rule("secret", rf"{_KUBERNETES_DATA}\n{_KUBERNETES_KIND}", _holds_values, prefilter=_KUBERNETES_KIND),
)
