import json

import pytest

from openworld.flows.privacy import Redactor
from openworld.schemas.config import PrivacyConfig

REDACTOR = Redactor(PrivacyConfig())

# § stands for the secret.
NAMED = [
    *("PASSWORD    = §", "password\t\t: §", "db.pass=§", "env['DB_PASSWORD'] = '§'", 'password: str = "§"'),
    *("STRIPE_KEY=§", "export MAPS_KEY='§'", '{"signingKey": "§"}', "Ocp-Apim-Subscription-Key: §"),
    *("authorization=§", '"auth": "§"', "Authorization: Bot §", "X-Auth-Token: §", "SECRET_KEY_BASE=§"),
    *("| password | § |", "aws configure set aws_secret_access_key §", "machine h login ann password §"),
    *(
        "CREATE ROLE a PASSWORD '§';",
        "create user a identified by '§';",
        "requirepass §",
        "SSHPASS=§ sshpass -e",
    ),
]
PAIRS = [
    *('[{"name": "DB_PASSWORD", "value": "§"}]', '{"key":"api_key","value":"§"}', '[["X-Api-Key", "§"]]'),
    *("- name: API_TOKEN\n    value: §", '<add key="SmtpPassword" value="§"/>', "('password', '§')"),
    *('{"value": "§", "name": "DB_PASSWORD"}', '{"selector": "#password", "text": "§"}'),
    *('{"key":"db.password","value":{"stringValue":"§"}}', "--name db-password --value §"),
    *("ParameterKey=DbPassword,ParameterValue=§", '{"Name": "token", "Type": "SecureString", "Value": "§"}'),
]
COOKIES = ["Cookie: §", "-H 'Cookie: §' x", '{"set-cookie": "§"}', "curl -b '§' x", "curl --cookie § x"]
COMMANDS = [
    *("docker login -u ann -p § host", "helm registry login host \\\n  -p '§'", "az login -u ann -p §"),
    *(
        "sshpass -p § ssh -p 2222 host",
        "sshpass -p'§' scp a b",
        "redis-cli -h db -a § ping",
        "redis-cli AUTH §",
    ),
    *(
        "mongosh -u ann -p §",
        "sqlcmd -U sa -P §",
        "ldapsearch -D cn=a -w §",
        "unzip -P § a.zip",
        "7z x -p§ a.7z",
    ),
    *("mysqldump -p§ db", "curl -su ann:§ x", "smbclient //h/s -U ann%§", "htpasswd -bc file ann §"),
    *("openssl rsa -passin pass:§", "keytool -list -storepass §", "echo § | sudo -S ls"),
    *('echo "§" | docker login -u ann --password-stdin', '["docker", "login", "-p", "§"]'),
    *('get(url, auth=("ann", "§"))', "HTTPBasicAuth('ann', '§')", "curl -H 'Authorization: Basic §' x"),
    *('["sshpass", "-p", "§", "ssh"]', '["tool", "--password", "§", "go"]'),
    *("AUTH §", "AUTH default §\nPING", "127.0.0.1:6379> auth ann §", "redis-cli -h db auth ann §"),
    *('17.1 [0 10.0.0.1:5] "AUTH" "ann" "§"', "HELLO 3 AUTH ann §", "I sent AUTH § and it hung", "auth §"),
    *("*2\r\n$4\r\nAUTH\r\n$9\r\n§\r\n", "client.auth('§')", "ACL SETUSER ann on >§ ~*", "masterauth §"),
    *("ann:§ | chpasswd", "ann:§|sudo /usr/sbin/chpasswd -e", "ann:§\nbob:§ | chpasswd", "chpasswd <<< '§'"),
    *("echo § | passwd --stdin ann", "echo -e '§' | sudo chpasswd", "printf '%s:%s' ann § | chpasswd"),
]
LANGUAGES = [
    *("Passwort: §", "Mein Kennwort lautet §", "mi contraseña es §", "mot de passe : §", "a senha é §"),
    *(
        "ПАРОЛЬ: §",
        "мой пароль § не подходит",
        "密码：§，谢谢",
        "我的密码是§",
        "パスワードは§です",
        "비밀번호: §",
    ),
    *("İyi, şifre: §", "wachtwoord=§", "hasło: §", "كلمة المرور: §", "the password for the admin is §"),
]


@pytest.mark.parametrize("form", [*NAMED, *PAIRS, *COMMANDS, *LANGUAGES])
@pytest.mark.parametrize("secret", ["Zt81!abQ4x", "k3x9q7w2m5z8"])
def test_a_secret_is_hidden_and_nothing_else(form, secret):
    assert REDACTOR.text(form.replace("§", secret)) == form.replace("§", "[secret]")


@pytest.mark.parametrize("form", [*NAMED, *PAIRS, *COMMANDS, *LANGUAGES])
def test_a_secret_is_hidden_inside_json_and_a_second_pass_changes_nothing(form):
    once = REDACTOR.text(json.dumps({"input": form.replace("§", "Zt81abQ4x")}))
    assert json.loads(once) == {"input": form.replace("§", "[secret]")}
    assert REDACTOR.text(once) == once


@pytest.mark.parametrize("form", COOKIES)
@pytest.mark.parametrize("cookies", ["sid=k3x9q7w2m5z8", "theme=dark; _app=k3x9q7w2m5z8; lang=en"])
def test_cookies_are_hidden(form, cookies):
    assert REDACTOR.text(form.replace("§", cookies)) == form.replace("§", "[secret]")


def test_a_key_of_an_unknown_vendor_is_hidden_and_ids_and_hashes_stay():
    body = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    assert REDACTOR.text(f"use acme_prod_{body}, or ACME-{body}") == "use [secret], or [secret]"
    ids = f"call_{body[:24]}, chatcmpl-{body[:29]}, docs/d/{body}/edit, build-{'9f86d081' * 5}"
    assert REDACTOR.text(ids) == ids


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ("AUTH §", "foobared"),
        ("AUTH § again", "hunter2"),
        ('redis.auth("§")', "foobared"),
        ("redis> auth §", "letmein"),
        ("ann:§ | chpasswd", "letmein"),
        ("sudo chpasswd <<'EOF'\n§\nEOF", "ann:letmein\nbob:sesame"),
        ("The SMS code for my account is §.", "4829"),
        ("Your sign-in code: §", "K7Q2ZD"),
    ],
)
def test_a_plain_word_or_a_short_code_is_hidden_where_its_place_is_clear(form, secret):
    assert REDACTOR.text(form.replace("§", secret)) == form.replace("§", "[secret]")


@pytest.mark.parametrize(
    "form",
    [
        *("my verification code is §", "The one-time password I got was §, but it fails", "2FA code: §."),
        *("§ is your Acme verification code", "Use § as your login code", "the code you texted me is §"),
        *('{"verification_code": "§"}', "verificationCode=§", "Your security code is:\n**§**", "OTP §"),
        *("I typed the 6-digit code § twice", "Mein Bestätigungscode lautet §", "我的验证码是§，谢谢"),
        *("mi código de verificación es §", "код подтверждения: §", "doğrulama kodum §"),
    ],
)
@pytest.mark.parametrize("code", ["482913", "482 913", "082-913", "48 29 13"])
def test_a_one_time_code_is_hidden(form, code):
    assert REDACTOR.text(form.replace("§", code)) == form.replace("§", "[secret]")


def test_short_codes_are_hidden_by_their_names():
    assert REDACTOR.text('{"cvv": "123", "pin": 4821} my PIN is 0042, CVC 991') == (
        '{"cvv": "[secret]", "pin": [secret]} my PIN is [secret], CVC [secret]'
    )


@pytest.mark.parametrize(
    "text",
    [
        "Cookie: how long do I bake it? Ich habe mein Passwort vergessen. 我忘记了密码，怎么办",
        "primary_key=True, sort_key=created_2024, issue_key: PROJ-12345, key=abcd1234efgh, monkey=banana123",
        "docker run -p 8080:80 app; ssh -p 2222 host; mkdir -p build; mysql -u ann -p shop; git log -p",
        'docker login -p "$TOKEN"; login && mkdir -p build; PASSWORD=${DB_PASSWORD}; if password == other:',
        '["username", "password", "email"], ("password", "address_1"), {"name": "city", "value": "Lyon2024"}',
        "password = form.get('x'), token = self.next_token, pin 13 is high, pin: numpy, author=Ann1999xyz",
        "reset the password for user_1234, password policy PBKDF2PasswordHasher, npm_config_registry_url",
        "AUTH failed\nAUTH LOGIN\nAUTH service down\nauth middleware\nNOAUTH Authentication required.",
        "gh auth login; the auth v2beta1 API; from django.contrib.auth import views; cat a:b | sort",
        "error code 482913, zip code 10001, my code returns 120000, the verification code expired in 2024",
        "the verification code never came for order A-77812, confirmation code ZFA04Y, 2024 is the year",
    ],
)
def test_what_only_looks_like_a_secret_stays(text):
    assert REDACTOR.text(text) == text
