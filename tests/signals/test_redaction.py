import gzip
import json
import subprocess
import sys
import time

import pytest
import tree_sitter
import tree_sitter_bash
from hypothesis import given
from hypothesis import strategies as st

from hardwon.signals.redaction import has_secret, redact, redact_value

SECRET = "[redacted:secret]"


def noise(length, alphabet="q7Zr2LwX9bK4"):
    """Keys are put together here, so that no scanner takes this file for a leak."""
    return (alphabet * length)[:length]


KEYS = {
    "anthropic": "sk-" + "ant-api03-" + noise(90),
    "openai": "sk-" + "proj-" + noise(20) + "_-" + noise(60),
    "openai-old": "sk-" + noise(48),
    "groq": "gsk" + "_" + noise(52),
    "hugging-face": "hf" + "_" + noise(34),
    "github": "ghp" + "_" + noise(36),
    "github-fine-grained": "github" + "_pat_" + noise(22) + "_" + noise(59),
    "gitlab": "glpat" + "-" + noise(20),
    "google": "AI" + "za" + noise(35),
    "google-oauth": "ya29" + "." + noise(60),
    "aws": "AK" + "IA" + noise(16, "Q7ZR2"),
    "azure": "abc8" + "Q~" + noise(34),
    "slack": "xox" + "b-1234567890-" + noise(24),
    "stripe": "sk" + "_live_" + noise(24),
    "sendgrid": "SG" + "." + noise(22) + "." + noise(43),
    "twilio": "S" + "K" + noise(32, "0a1b2c"),
    "npm": "npm" + "_" + noise(36),
    "pypi": "pypi" + "-AgEI" + noise(70),
    "jwt": "ey" + "J" + noise(20) + ".ey" + "J" + noise(40) + "." + noise(43),
}
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))
KEY_LINES = [BEGIN, noise(64), noise(64), noise(6) + "==", END]

# `§` stands for the secret.
COMMANDS = [
    "export DB_PASSWORD=§ && make migrate",
    "PGPASSWORD=§ psql -h db -c 'select 1'",
    "API_TOKEN='§' ./deploy.sh",
    "(AWS_SECRET_ACCESS_KEY=§; aws s3 ls)",
    "aws configure set aws_secret_access_key §",
    "tool login --password § --verbose",
    'tool login --api-key="§"|tail -3',
    "curl -s -u admin:§ https://example.com/api",
    "curl --user 'admin:§' https://example.com/api",
    "curl -H 'Authorization: Bearer §' https://example.com",
    'curl -H "Authorization: Basic §" https://example.com',
    'curl -H "X-Api-Key: §" https://example.com',
    'curl -d "{\\"password\\": \\"§\\"}" https://example.com',
    "curl 'https://example.com/?access_token=§&page=2'",
    "mysql -u root -p§ shop",
    "mysqldump -p'§' shop > shop.sql",
    "sshpass -p § ssh host",
    "docker login -u ci -p § registry.example.com",
    "redis-cli -h cache -a § ping",
    "git clone https://ci:§@example.com/shop.git",
    "git clone https://§@example.com/shop.git",
    "psql -c \"ALTER ROLE shop PASSWORD '§'\"",
    "sqlcmd -S db -U sa -P § -Q 'select 1'",
    "mongosh -u root -p '§' shop",
    "echo § | docker login -u ci --password-stdin",
    "printf '%s' \"§\" | gh auth login --with-token",
    "docker login --password-stdin <<< §",
    "gh secret set DEPLOY --body §",
    "az keyvault secret set --name db --value §",
    "keytool -list -storepass § -keystore a.jks",
    "openssl rsa -passin pass:§ -in a.pem",
    'setx API_TOKEN "§"',
    "set -gx DB_PASSWORD §",
    "dotnet user-secrets set Db:Password §",
]
SETTINGS = [
    '{"api_key": "§", "model": "small"}',
    "{'clientSecret': '§'}",
    "os.environ['SERVICE_TOKEN'] = '§'",
    'password: str = "§"',
    "db:\n  password: §\n  port: 5432",
    "aws_secret_access_key = §",
    "AccountName=shop;AccountKey=§;EndpointSuffix=example.com",
    "//registry.example.com/:_authToken=§",
    "redis://:§@cache:6379/0",
    "machine example.com login ci password §",
    "<server><password>§</password></server>",
    '<wsse:Password Type="text">\n  §\n</wsse:Password>',
    "<apiToken><![CDATA[§]]></apiToken>",
    "<name>db.password</name>\n<value>§</value>",
    '<add key="ApiKey" value="§"/>',
    "- name: DB_PASSWORD\n  value: §\n- name: PORT\n  value: 80",
    '+  - name: CI_TOKEN\n+    value: "§"',
    '[{"name": "X-Api-Key", "value": "§"}]',
    '{\\"name\\":\\"Authorization\\",\\"value\\":\\"§\\"}',
    "Server=db;Uid=sa;Pwd=§;",
    "PWD=§;UID=sa",
    "ENV DB_PASSWORD §",
    'SetEnvironmentVariable("API_KEY", "§")',
    "my API key is §.",
    "The token for the staging cluster is `§`",
    "Log in with password § and look",
    "密钥是§。",
]
CODE = [
    "<password>${env.DB_PASSWORD}</password> <token>NAME</token> login <user> <password>",
    "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      key: password",
    "- name: PASSWORD_FILE\n  value: /run/secrets/db",
    "ENV DB_PASSWORD $DB_PASSWORD",
    "pwd = os.getcwd(); PWD=/app; HOME=/root",
    'echo "$TOKEN" | docker login --password-stdin',
    "keytool -storepass $STORE_PASS",
    "registry/%40scope%2Fpkg pkg%401.2.3 icon%402x.png",
    "git clone git@github.com:a/b",
    "ssh -i id deploy@build.example.com uptime",
    "scp app.tar deploy@build.example.com:/srv",
    "npm install pkg@1.2.3 @scope/pkg@latest",
    "go get example.com/mod@v1.2.3",
    "+@pytest.mark.skip\n-@app.get\n@decorator",
    "x = 1\\n@functools.cache",
    "a@b.T, x@self.net, x@w.to(device), icon@2x.png, getty@tty1.service",
    "token = get_token()",
    "token = tokens[0]",
    "token = 'NAME'",
    "connect(user=user, password=password)",
    "connect(password=password1, token=self.token)",
    "password = form.cleaned_data['password']",
    "if password == 'x' or token != 'y':",
    "def login(password: str, api_key: str | None = None):",
    "    password: string;",
    "password = input('Password: ') or 'x'",
    "SyntaxError: Unexpected token: punc",
    "max_tokens=4096, first_pass='yes'",
    "API_KEY=$API_KEY PASSWORD=${PASSWORD} TOKEN=$(cat token) run",
    'curl -u "$USER:$PASSWORD" -H "Authorization: Bearer $API_KEY" localhost',
    "api_key: ${{ secrets.API_KEY }}",
    "api_key='<your key>'",
    "postgres://{user}:{password}@db/shop",
    "http://localhost:8080/a@b",
    "usage: tool [--password PASSWORD] [--token-file FILE]",
    "docker login --password-stdin",
    "mysql -u root -p shop",
    "docker run -p 3306:3306 -u 1000:1000 mysql",
    "Authorization: required; Basic authentication needs a Bearer token",
    "Using password: YES",
    "PRIVATE_KEY=~/.ssh/id API_KEY=/run/secrets/key",
    "PWD=/srv/shop OLDPWD=/srv",
    "pip install scikit-learn sk-learn-compatible-estimators",
    f"if line == '{BEGIN}':",
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "550e8400-e29b-41d4-a716-446655440000",
    "1700000000 1700000000000 1700000000000000 2024-05-15T15:00:00+08:00",
    "+2024-05-15 15:00:00.000000000 +0000",
    "0.4111111111111111 1.13812345678 +1.2345678901 1e+1234567890",
    "4111111111111111/9007199254740992",
    "order 4111111111111112",
    "17179869184 bytes",
    "Python 3.11.7, Chrome 120.0.6099.109, 10.200.100.1234",
    "@@ -120,7 +120,9 @@ sed -n '200,400p' a.py:1234:56",
    "192.168.100.200:8080 [2001:db8::1]",
]


@pytest.mark.parametrize("key", KEYS.values(), ids=KEYS)
@pytest.mark.parametrize("text", ["§", "rejected § (401)", '"a\\n§"', "\x1b[31m§\x1b[0m", "密钥是§。"])
def test_a_provider_key_is_known_by_its_form(key, text):
    assert redact(text.replace("§", key)) == text.replace("§", SECRET)


@pytest.mark.parametrize("text", COMMANDS + SETTINGS)
def test_a_secret_is_known_by_its_place(text):
    assert redact(text.replace("§", noise(24))) == text.replace("§", SECRET)


@pytest.mark.parametrize(
    "text",
    ["PASSWORD=§", "password: §", "host=db password=§ user=a", "password = '§'", "--password §", "a://b:§@c"],
)
@pytest.mark.parametrize("password", ["swordfish", "hunter2", "p@ss!w0rd", "123456"])
def test_a_weak_password_is_still_a_password(text, password):
    assert redact(text.replace("§", password)) == text.replace("§", SECRET)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_redacted_command_still_parses(command):
    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
    assert not parser.parse(redact(command.replace("§", noise(24))).encode()).root_node.has_error


def test_a_key_that_starts_with_a_slash_is_no_path():
    assert redact(f"AWS_SECRET_ACCESS_KEY=/{noise(12)}/{noise(26)}") == f"AWS_SECRET_ACCESS_KEY={SECRET}"


def test_every_cookie_in_a_header_goes():
    command = f"curl -H 'Cookie: theme=dark; session={noise(20)}' localhost"
    assert redact(command) == f"curl -H 'Cookie: {SECRET}' localhost"


@pytest.mark.parametrize("separator", ["\n", "\r\n", "\\n", "\n+", "\n    12\t"])
@pytest.mark.parametrize("lines", [KEY_LINES, KEY_LINES[:3], KEY_LINES[1:]], ids=["whole", "head only", "tail only"])
def test_a_private_key_goes_even_when_cut_short(lines, separator):
    assert redact(f"key: '{separator.join(lines)}'\nExit code 1") == f"key: '{SECRET}'\nExit code 1"


@pytest.mark.parametrize(
    ("label", "value"),
    [
        ("email", "first.last+shop@mail.example.co.uk"),
        ("email", "USER_1@EXAMPLE.COM"),
        ("phone", "+44 20 7946 0958"),
        ("phone", "+33 1 99 00 12 34"),
        ("phone", "+1 (202) 555-0143"),
        ("phone", "+12025550143"),
        ("phone", "(202) 555-0143"),
        ("phone", "202-555-0143"),
        ("phone", "202.555.0143"),
        ("phone", "13800138000"),
        ("phone", "138 0013 8000"),
        ("phone", "+86 138-0013-8000"),
        ("card", "4111111111111111"),
        ("card", "5555 5555 5555 4444"),
        ("card", "3782-822463-10005"),
    ],
)
@pytest.mark.parametrize("text", ["§", "Mine is §.", '{"to": "§"}', "请用§联系", "a\\n§", "1,§,2"])
def test_personal_data_is_redacted_but_is_no_secret(label, value, text):
    assert redact(text.replace("§", value)) == text.replace("§", f"[redacted:{label}]")
    assert not has_secret(text.replace("§", value))


def test_plain_digits_are_a_phone_number_when_called_one():
    assert redact("id 2025550143, phone: 2025550143") == "id 2025550143, phone: [redacted:phone]"


@pytest.mark.parametrize("text", CODE)
def test_code_and_errors_stay_as_they_are(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("The staging password is §", "hunter2!"),
        ("the build token is §", "9f2c41d8a7b35e60"),
        ("The password for the admin user is §, as before.", "Tr0ub4dor&3"),
        ("I changed the password to §.", "Summer2024"),
        ('The passphrase is "§"', "correct horse battery"),
        ("Log in as bob, the password is §.", "marmalade"),
        ("The database password is §", "postgres"),
        ("My PIN is §.", "4821"),
        ("密码是 §", "hunter2"),
        ("数据库密码：§，别外传", "marmalade"),
        ("账号admin密码§", "123456"),
        ("<password>§</password>", "marmalade"),
        ("Uid=sa;Pwd=§", "marmalade"),
    ],
)
def test_a_secret_in_plain_words_is_one(text, secret):
    assert has_secret(text.replace("§", secret))
    assert redact(text.replace("§", secret)) == text.replace("§", SECRET)


@pytest.mark.parametrize(
    "note",
    [
        "The password is stored in Vault",
        "The password is in 1Password",
        "The API key is read from $STRIPE_KEY",
        "The API key is $STRIPE_KEY",
        "The password is `DB_PASSWORD` in .env",
        "The password is SHA-256 hashed, and the token is base64-encoded",
        "The password is 12+ characters, the secret is 256-bit",
        "The token is `config.auth.token`",
        "The password for S3 is rotated monthly",
        "Tokens expire after 30 minutes",
        "Error: password is required!",
        "My password is incorrect.",
        "Send the password to auth0 over TLS",
        'password authentication failed for user "app1"',
        "fields: password password1 password2",
        "密码必须至少8位",
        "密码是8-16位",
        "密码是 bcrypt 加密的",
    ],
)
def test_talk_about_a_secret_is_none(note):
    assert not has_secret(note)


@pytest.mark.parametrize("address", ["maria%40example.com", "a.b%2Bshop%40example.co.uk", "maria%2540example.com"])
@pytest.mark.parametrize("text", ["/find?email=§&page=2", "/users/§/orders", "?next=%2Ffind%3Femail%3D§"])
def test_an_address_in_a_url_is_redacted(text, address):
    assert redact(text.replace("§", address)) == text.replace("§", "[redacted:email]")


def test_a_value_is_known_by_the_name_beside_it():
    def arguments(secret):
        return {
            "headers": [{"name": "X-Api-Key", "value": secret}, {"name": "Accept", "value": "*/*"}],
            "tags": [{"Value": secret, "Key": "DB_PASSWORD"}],
            "pairs": [["Authorization", secret]],
            "argv": ["login", "--password", secret, "--token", "$TOKEN"],
            "columns": ["password", "email"],
        }

    assert redact_value(arguments("short")) == arguments(SECRET)


def test_a_secret_is_gone_once_redacted():
    text = "token: " + KEYS["github"]
    assert has_secret(text)
    assert not has_secret(redact(text))


def test_arguments_keep_their_shape():
    arguments = {
        "headers": {"Authorization": "short", "Accept": "*/*"},
        "users": [{"password": 1234, "note": "write to a@example.com", "phone": "2025550143"}],
        "credentials": {"any": ["thing"]},
        "apiKey": "x",
        "number": 4111111111111111,
        "max_tokens": 100,
        "token": None,
        "use_token": True,
    }
    assert redact_value(arguments) == arguments | {
        "headers": {"Authorization": SECRET, "Accept": "*/*"},
        "users": [{"password": SECRET, "note": "write to [redacted:email]", "phone": "[redacted:phone]"}],
        "credentials": SECRET,
        "apiKey": SECRET,
        "number": "[redacted:card]",
    }
    assert arguments["apiKey"] == "x"


PIECES = [*KEYS.values(), *KEY_LINES, *COMMANDS, *SETTINGS, SECRET, "a@example.com", "+12025550143", "\ud83d"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join))
def test_redacting_twice_changes_nothing_more(text):
    once = redact(text)
    assert redact(once) == once


@pytest.mark.parametrize(
    "piece",
    [
        "a",
        "1",
        "a@",
        "a%40",
        "password is ",
        "echo a |",
        "<password>",
        "password=",
        "curl ",
        "mysql ",
        "://a:",
        BEGIN,
        "A" * 64 + "\n",
    ],
)
def test_repetitive_output_takes_no_quadratic_time(piece):
    text = piece * (500_000 // len(piece)) + f" {END} curl -u a:b a@example.com"
    started = time.process_time()
    redact(text)
    assert time.process_time() - started < 5


def test_importing_loads_no_matcher():
    code = "import sys, hardwon.signals.redaction; sys.exit('re2' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_real_runs_on_mathematical_code_hold_no_secret_phone_or_card(shared):
    logs = sorted((shared / "traces/bulk/swebench-verified-mini-v1/trajs").glob("sympy*/*.traj.json.gz"))
    assert logs
    for log in logs:
        messages = redact_value(json.loads(gzip.decompress(log.read_bytes()))["messages"])
        assert "[redacted:" not in json.dumps(messages).replace("[redacted:email]", ""), log.name
