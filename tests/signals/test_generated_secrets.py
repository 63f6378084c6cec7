"""Generated secrets, in the places where people and tools put them. No part of one may survive."""

import base64
import json
import random
import string

import pytest

from hardwon.signals.redaction import has_secret, redact, redact_value

SECRET = "[redacted:secret]"
LETTERS = string.ascii_letters + string.digits


def drawn(alphabet, length, count=300):
    chance = random.Random(length)
    return ["".join(chance.choices(alphabet, k=length)) for _ in range(count)]


DJANGO_KEYS = drawn(string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)", 50)
PASSWORDS = drawn(LETTERS + "!@#$%^&*()-_=+[]{};:,.<>?/|~", 16)
TOKENS = drawn(LETTERS, 32)
LARAVEL_KEYS = [f"base64:{base64.b64encode(token.encode()).decode()}" for token in TOKENS]


def survivors(text, values):
    """The values of which four characters in a row are left."""
    left = {value: redact(text.replace("§", value)) for value in values}
    pieces = {value: {value[at : at + 4] for at in range(len(value) - 3)} for value in values}
    frame = text.replace("§", SECRET)
    return [value for value in values if any(piece in left[value] and piece not in frame for piece in pieces[value])]


@pytest.mark.parametrize(
    "text",
    [
        "SECRET_KEY=§",
        "DEBUG=1\r\nDB_PASSWORD_PROD=§\r\nPORT=80",
        "export DB_PASSWORD=§",
        "     3\tSECRET_KEY=§\n     4\tDEBUG=1",
        "     3→SMTP_PASS=§",
        ".env:3:SECRET_KEY=§",
        "./config/.env:SECRET_KEY=§",
        "+SECRET_KEY=§",
        "# OLD_SECRET_KEY=§",
        "SECRET_KEY=§  # rotate yearly",
        "SECRET_KEY='§'",
        "    environment:\n      - POSTGRES_PASSWORD=§",
        '{"content": "A=1\\nSECRET_KEY=§\\nB=2"}',
        "echo 'SECRET_KEY=§' >> .env",
        'docker run -e "DB_PASSWORD=§" shop',
        "I put SECRET_KEY=§ into the file",
        "db:\n  password: §\n  port: 5432",
        "    12→  password: §\n    13→  port: 5432",
        "    12\t  password: §",
        "config/db.yml:12:  password: §",
        "spring.datasource.password=§",
        "[db]\npassword = §",
        "password for staging: §",
        'os.environ.get("DB_PASSWORD", "§")',
    ],
)
@pytest.mark.parametrize("values", [DJANGO_KEYS, PASSWORDS], ids=["django", "password"])
def test_a_generated_value_goes_whole_whatever_signs_it_holds(text, values):
    assert survivors(text, values) == []


@pytest.mark.parametrize("text", ["APP_KEY=§", "MAILER_KEY=§", "app_key: §", "   4\tLARAVEL_KEY=§"])
@pytest.mark.parametrize("values", [LARAVEL_KEYS, TOKENS], ids=["base64", "plain"])
def test_a_random_value_of_any_key_goes(text, values):
    assert survivors(text, values) == []


@pytest.mark.parametrize(
    "text",
    [
        "app:§@tcp(db:3306)/shop",
        'sql.Open("mysql", "app:§@unix(/run/mysql.sock)/shop")',
        "postgresql://app@server:§@host/shop",
        "migrate -database app:§@db:5432/shop",
        "sqlplus scott/§@orcl",
        "db:5432:shop:app:§",
        "7z x backup.7z -p§",
        "     7→    password: §",
        "DB_PASSWORD_PROD=§ make migrate",
        "db_password_2: §",
        "password: |\n  §",
        'os.getenv("DB_PASSWORD", "§")',
        "env('DB_PASSWORD', '§')",
        'config("SECRET_KEY", default="§")',
        'parser.add_argument("--password", type=str, default="§")',
        'variable "db_password" {\n  type = string\n  default = "§"\n}',
        'flag.String("db-password", "§", "for the database")',
        "process.env.DB_PASSWORD || '§'",
        'process.env["API_KEY"] ?? "§"',
        'os.getenv("DB_PASSWORD") or "§"',
        'ENV.fetch("DB_PASSWORD") { "§" }',
        'env::var("DB_PASSWORD").unwrap_or_else(|_| "§".into())',
        "psql postgres://db/${DB_PASSWORD:-§}",
        "password: ${DB_PASSWORD:§}",
        'def connect(host, password: str | None = "§"):',
        'password: SecretStr = SecretStr("§")',
        'const API_KEY: &str = "§";',
        'var jwtKey = []byte("§")',
        '#define WIFI_PASSWORD "§"',
        "define('DB_PASSWORD', '§');",
        'smtp.login(user, "§")',
        'requests.get(url, auth=("admin", "§"))',
        'req.SetBasicAuth("admin", "§")',
        'DriverManager.getConnection(url, "app", "§")',
        'source.setPassword("§");',
        'User.builder().password("§")',
        'jwt.sign({ id: 1 }, "§")',
        "password for staging: §",
        "The password for the staging db: §",
        "pw: §",
        "log in with admin / §",
        "credentials are admin:§",
    ],
)
@pytest.mark.parametrize("value", ["Tr0ub4dor", TOKENS[0]])
def test_only_the_secret_goes(text, value):
    assert redact(text.replace("§", value)) == text.replace("§", SECRET)


@pytest.mark.parametrize("text", ["DB_PASSWORD=§", "A=1\nDB_PASSWORD=§\nB=2", "  2→passphrase: §"])
def test_a_value_in_a_file_may_hold_spaces(text):
    assert redact(text.replace("§", "correct horse battery staple")) == text.replace("§", SECRET)


@pytest.mark.parametrize(
    "text",
    [
        "the staging password: §",
        "Password for staging is §",
        "DBPASS=§",
        'System.getenv().getOrDefault("DB_PASSWORD", "§")',
    ],
)
def test_a_plain_word_goes_where_it_can_only_be_a_password(text):
    assert redact(text.replace("§", "marmalade")) == text.replace("§", SECRET)


def test_the_values_of_a_kubernetes_secret_go():
    text = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\ndata:\n  §\n---\nkind: Pod"
    assert redact(text.replace("§", "url: cG9zdGdyZXM=\n  who: YWRtaW4=")) == text.replace("§", SECRET)


def test_a_long_value_goes_whole():
    assert redact(f"SIGNING_KEY={TOKENS[0] * 200}\nA=1") == f"SIGNING_KEY={SECRET}\nA=1"


def test_what_an_earlier_release_left_of_a_value_goes():
    assert redact(f"SECRET_KEY={SECRET}(k2&x!9\nA=1") == f"SECRET_KEY={SECRET}\nA=1"


def test_fields_are_known_by_the_same_names():
    fields = {"DB_PASSWORD_PROD": "swordfish", "MAILER_KEY": TOKENS[0], "sort_key": "name", "PASSWORD_FILE": "db"}
    assert redact_value(fields) == fields | {"DB_PASSWORD_PROD": SECRET, "MAILER_KEY": SECRET}


@pytest.mark.parametrize(
    "text",
    [
        "SECRET_KEY=test pytest -q",
        "SECRET_KEY=test-secret-key DB_PASSWORD=dummy python manage.py test",
        "SECRET_KEY=dev-key-123 pytest",
        "Error: invalid password: mismatch",
        "export API_KEY=fake && npm test",
        "docker build --secret id=npmrc,src=$HOME/.npmrc .",
        "Build with `docker build --secret id=npmrc`",
        "RUN --mount=type=secret,id=npmrc npm ci",
        "gcloud secrets versions access latest --secret=db-login",
        "PASSWORD_MIN_LENGTH=12\nTOKEN_URL=https://example.com/o2\nMAX_TOKENS=4096\nCACHE_KEY=v2\nSECRET_NAME=db",
        f"PUBLIC_KEY={TOKENS[0]}",
        "key: cargo-linux-release-3f2a9c1b",
        "secrets: inherit\npersist-credentials: false",
        "    password = self.password\n    token = next(tokens)\n    secret = secrets[0]",
        'form.get("password", "")',
        '("password", "Must be long")',
        '"brew-cask:1password" = "latest"',
        "${DB_PASSWORD:?is required} ${TOKEN:-} ${API_KEY:+set}",
        "[sudo] password for bob: Sorry",
        "Password for user app: psql: error: no password supplied",
        "docker://alpine:3.19@sha256:abc",
    ],
)
def test_what_is_only_near_a_secret_stays(text):
    assert redact(text) == text
    assert not has_secret(text)


@pytest.mark.parametrize("number", ["17234567891", "18220314961", "13800138000"])
@pytest.mark.parametrize(
    "text",
    [
        "gh run view § --log-failed",
        "CI run § failed",
        json.dumps({"databaseId": "§"}),
        "completed\tsuccess\tFix the parser\ttest\tmain\tpush\t§\t1m2s",
    ],
)
def test_the_id_of_a_ci_run_is_no_phone_number(text, number):
    assert redact(text.replace("§", number)) == text.replace("§", number)


def test_a_number_of_any_range_is_a_phone_s_when_its_line_says_so():
    assert redact("请联系17234567891") == "请联系[redacted:phone]"


@pytest.mark.parametrize(
    "text",
    [
        "Log in and use § as the password.",
        "`§` is the admin password",
        "Das Passwort für Staging ist §.",
        "Le mot de passe est §",
        "la contraseña de la base: §",
        "Пароль от базы: §",
        "パスワードは§です",
    ],
)
def test_a_password_is_found_before_its_name_and_in_other_languages(text):
    assert survivors(text, ["Hx4nTq82LmVe", "winter2031"]) == []


@pytest.mark.parametrize(
    "text", ["Use argon2id for the password hash.", "Use $TOKEN as the password.", "Das Passwort ist in 1Password."]
)
def test_what_is_said_about_a_password_stays(text):
    assert redact(text) == text
