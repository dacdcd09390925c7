"""What developers paste: each credential is masked whole, and the text around it and its look-alikes stay."""

import random
import re
import string

import pytest

from lorebook.text.secrets import mask_secrets

# Made-up values are put in at run time, so that no scanner takes this file for a leak.
PASSWORDS = [
    "hunter" + "22",
    "Tr0ub" + "4dor!x",
    "Summer" + "2031!",
    "k9#Lm" + "2$vQ8",
    "s3cr3t" + "-Pa55",
    "P@ss" + "w0rd",
]
TOKENS = [
    "9f8e7d6c5b4a" + "39281706f5e4d3c2b1a0",
    "Zq7xK2mV" + "9pLw4RtY8nBc3HdF6jGs1AeU",
    "3f2b8c1e-7a4d-" + "4e9b-b6c5-0d1e2f3a4b5c",
]

# Each ¤ is a value. These take any shape, even a plain word.
ANY_VALUE = r"""
DB_PASSWORD=¤
export PGPASSWORD='¤'
PGPASSWORD=¤ psql -h db -U app
SMTP_PASS=¤ # the relay
JWT_SECRET=¤
MYSQL_PWD=¤
$env:DB_PASSWORD = "¤"
set DB_PASSWORD=¤
db:⏎  user: app⏎  password: ¤⏎  port: 5432
    - POSTGRES_PASSWORD=¤
      POSTGRES_PASSWORD: ¤
ansible_become_pass: ¤
- name: DB_PASSWORD⏎  value: "¤"
password: |⏎  ¤
kind: Secret⏎stringData:⏎  dsn: ¤
{"client_secret": "¤", "scope": "read"}
{\"password\":\"¤\"}
{"name": "DB_PASSWORD", "value": "¤"}
[client]⏎password = ¤
spring.datasource.password=¤
<password>¤</password>
<add key="ApiKey" value="¤" />
<property name="password" value="¤"/>
<name>db.password</name>⏎<value>¤</value>
<user username="tomcat" password="¤" roles="admin"/>
master_password = "¤"
variable "db_password" {⏎  type = string⏎  default = "¤"⏎}
ENV DB_PASSWORD ¤
ARG ADMIN_PASSWORD=¤
docker run -e MYSQL_ROOT_PASSWORD=¤ mysql:8
docker login -u me -p ¤ registry.example.org
echo "¤" | docker login -u me --password-stdin
curl -s -u admin:¤ https://example.org
curl https://example.org \⏎  --user 'admin:¤'
mysql -h db -u root -p¤ shop
mysqldump -u root -p'¤' shop
sshpass -p '¤' ssh me@host
redis-cli -h cache -a ¤ ping
sqlcmd -S db -U sa -P '¤'
mongosh --host db -u app -p ¤
ldapsearch -x -D cn=admin -w ¤
az login --service-principal -u app -p ¤ --tenant t
wget --password=¤ ftp://example.org
keytool -list -storepass ¤ -keystore a.jks
openssl pkcs12 -export -passout pass:¤
htpasswd -bc users admin ¤
echo 'root:¤' | chpasswd
kubectl create secret generic db --from-literal=password=¤
helm install db chart --set auth.rootPassword=¤
mvn deploy -Ddb.password=¤
gh secret set DB_PASSWORD --body "¤"
aws ssm put-parameter --name /prod/db/password --value ¤ --type SecureString
ConvertTo-SecureString "¤" -AsPlainText -Force
sqlplus scott/¤@orcl
CREATE USER 'app'@'%' IDENTIFIED BY '¤';
CREATE USER app IDENTIFIED BY ¤;
ALTER ROLE app WITH LOGIN PASSWORD '¤';
CREATE LOGIN app WITH PASSWORD = N'¤';
Server=db;Database=shop;User Id=sa;Password=¤;Encrypt=true
Driver={ODBC};Uid=sa;Pwd=¤;
jdbc:postgresql://db/shop?user=app&password=¤&ssl=true
host=db user=app password=¤ dbname=shop
postgres://app:¤@db:5432/shop
app:¤@tcp(db:3306)/shop
machine example.org login me password ¤
db.example.org:5432:shop:app:¤
requirepass ¤
Username: admin⏎Password: ¤
**Password:** `¤`
const apiKey: string = "¤";
password := "¤"
'password' => '¤',
connect(host="db", password="¤")
requests.get(url, auth=("me", "¤"))
config["SECRET_KEY"] = "¤"
the password is "¤"
the password is ¤
The wifi password is ¤, ask if it fails.
I changed the admin password to ¤.
office wifi is Guest, password ¤
user bob pass ¤
user: bob, password: ¤, host: db
ssh bob@host (password: ¤)
[db]⏎  host = db⏎  password = ¤
machine example.org⏎  login bob⏎  password ¤
mount -t cifs //h/s /m -o username=bob,password=¤,vers=3.0
nmcli dev wifi connect Home password ¤
wpa_passphrase Home ¤
plink -pw ¤ bob@host
WIFI:S:Home;T:WPA;P:¤;;
db.example.org:25060:shop:app:¤
define('DB_PASSWORD', '¤');
jwt.sign({ id: user.id, role: 'admin' }, '¤', { expiresIn: '1h' });
crypto.createHmac('sha256', '¤')
hmac.new(b"¤", body, hashlib.sha256)
new PDO('mysql:host=db', 'root', '¤');
smtp.PlainAuth("", "me@example.org", "¤", host)
WiFi.begin("Home", "¤");
"""
# These need a value that is no plain word.
UNUSUAL_VALUE = """
the staging db password is ¤, do not share it
The password for the admin account is ¤.
I changed the root password to ¤ yesterday
pw: ¤
user admin, pass ¤
log in with admin / ¤
creds: admin / ¤
use ¤ as the password
[sudo] password for me: ¤
ds.setPassword("¤");
os.getenv("DB_PASSWORD", "¤")
DriverManager.getConnection(url, "app", "¤")
| Host | User | Password |⏎|---|---|---|⏎| db | app | ¤ |⏎| cache | ops | ¤ |
| Password | ¤ |
user,password,role⏎app,¤,admin
machine example.org⏎  login me⏎  password ¤
DB_PASSWORD_REPLICA=¤
the Grafana password got rotated, it's now ¤
A temporary password is generated for root@localhost: ¤
INSERT INTO users (name, password) VALUES ('app', '¤');
DB_PASSWORD=${DB_PASSWORD:-¤}
{"ParameterKey":"DBPassword","ParameterValue":"¤"}
ssh-keygen -t ed25519 -N '¤'
密码：¤
Contraseña: ¤
"""
GENERATED_VALUE = """
X-API-Key: ¤
curl -H "PRIVATE-TOKEN: ¤" https://example.org
Authorization: ApiKey ¤
Authorization: ¤
headers["Authorization"] = "Bearer ¤"
req.Header.Set("Authorization", "Token ¤")
Cookie: theme=dark; sessionid=¤; lang=en
Set-Cookie: sid=¤; Path=/; HttpOnly
https://example.org/v1?key=¤&q=1
https://example.org/blob?sv=2030-01-01&sig=¤
https://¤@errors.example.org/12
AWS_SESSION_TOKEN=¤
AWS Secret Access Key [None]: ¤
aws configure set aws_secret_access_key ¤
//registry.example.org/:_authToken=¤
{"auths": {"example.org": {"auth": "¤"}}}
users:⏎- name: me⏎  user:⏎    client-key-data: ¤⏎    token: ¤
SECRET_KEY_BASE=¤
STRIPE_KEY=¤
AZURE_DEVOPS_PAT=¤
AccountName=a;AccountKey=¤;EndpointSuffix=example.org
Key      Value⏎token    ¤
Unseal Key 1: ¤
kubeadm join 10.0.0.1:6443 --token ¤
vault login ¤
here's the API key for staging: ¤
my token is ¤
Here is the new token:⏎¤
https://discord.com/api/webhooks/¤
I rotated the CDN token, the new one is ¤
new metrics key for the EU org (read only) - ¤
Use ¤ as the API key
client = Client("account", "¤")
"api_keys": ["¤", "¤"]
"""
HARMLESS = r"""
password = request.form["password"]
token: str
self.secret = secret
def login(user: str, password: str | None = None, api_key: SecretStr = None):
    password: Optional[str] = None
    password = pwd
    password = candidate
connect(user=user, password=password, token=access_token)
const token = await getToken();
let password: String,
password: hashedPassword,
secret = base64.b64decode(raw)
api_key = os.environ.get("API_KEY")
apiKey: process.env.API_KEY
password = var.db_password
token := r.Header.Get("X-Token")
if (password == null) return;
print("password: " + password + "!")
PASSWORD_FIELD = "user_password"
TOKEN_KEY = "access_token"
"password": "Enter your password"
token = tokens[i + 1]
headers["Authorization"] = f"Bearer {token}"
DB_PASSWORD=${DB_PASSWORD}
DB_PASSWORD=$DB_PASSWORD
DB_PASSWORD=
DB_PASSWORD=⏎DB_HOST=db01.example.org
DB_PASSWORD_FILE=/run/secrets/db
API_KEY=your-api-key-here
API_KEY=<key>
password: ${{ secrets.PASSWORD }}
password: "{{ vault_password }}"
password: ********
password: required
id-token: write
secretName: tls-cert-2030
max_tokens: 4096
PWD=/home/me/shop
Password: must be at least 12 characters long.
The password is stored in the vault, and the token is rotated every 24h.
The password is hashed with argon2id.
Use the --password option, or --token TOKEN.
Send the token in the Authorization: Bearer header.
password reset is broken since v2.3.1
primary key: user_id
cache_key = "3f2b8c1e7a4d4e9bb6c50d1e2f3a4b5c"
mysql -u root -p shop
docker run -u 1000:1000 -p 8080:80 mysql
curl -u "$USER:$TOKEN" https://example.org
https://user:pass@example.org
    private_key: Ed448PrivateKey,
Culture=neutral, PublicKeyToken=31bf3856ad364e35
Make the codebase pass flake8.
echo HEAD | git bundle create --stdin
| Password | The user's password |
The password is incorrect.
The password is case-sensitive, and the old password was compromised.
Fail if the password is whitespace.
The user needs a password manager.
The first pass is complete.
login without password works
Password: minimum eight characters
def save(walrus):⏎    password = walrus
The token bug came with commit 9f8e7d6c5b4a39281706f5e4d3c2b1a09f8e7d6c
The key class here is AbstractHttp2ConnectionHandlerBuilder
jwt.sign(claims, secret, { algorithm: 'HS256' })
jwt.decode(token, key, algorithms=["HS256"])
Client("https://example.org/v2", "eu-west-1")
fe80:0000:0000:abcd:ef01:2345:6789:abcd
The password is hashed with pbkdf2-sha256
Login fails with OAuth2Client
Pass an empty file to p4merge
docker run -u app -p 8080:80 nginx
mkdir -p backup2031 && chown admin backup2031
src/app.py:1234:warning:unused:import os
"""


def cases(forms):
    return [form.replace("⏎", "\n") for form in forms.strip("\n").split("\n")]


def masked(text):
    return mask_secrets(text, set())


@pytest.mark.parametrize(
    ("form", "values"),
    [
        *((form, ["sword" + "fish", *PASSWORDS, *TOKENS]) for form in cases(ANY_VALUE)),
        *((form, PASSWORDS + TOKENS) for form in cases(UNUSUAL_VALUE)),
        *((form, TOKENS) for form in cases(GENERATED_VALUE)),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_the_value_is_masked_and_nothing_else(form, values):
    for value in values:
        for frame in (form, f"From staging:\n```\n{form}\n```\n", f"İ\n{form}\n".replace("\n", "\r\n")):
            result = masked(frame.replace("¤", value))
            assert re.sub(r"\[masked-[a-z-]+\]", "¤", result) == frame
            assert masked(result) == result


@pytest.mark.parametrize("text", cases(HARMLESS))
def test_code_placeholders_and_prose_stay(text):
    assert masked(text) == text


@pytest.mark.parametrize("password", ["a#b1", "ab/c?d", "[x]9y", "p@ss@1", "a:b", "x%40y"])
def test_a_password_in_a_url_may_hold_any_character(password):
    assert (
        masked(f"amqp://app:{password}@queue/a?to=me@example.org")
        == "amqp://app:[masked-password]@queue/a?to=me@example.org"
    )


@pytest.mark.parametrize(
    "prefix", ["GOCSPX-", "glrt-", "hvs.", "dckr_pat_", "gsk_", "ATATT3", "tskey-auth-", "sntrys_"]
)
def test_a_vendors_token_needs_no_label(prefix):
    assert re.fullmatch(r"try \[masked-[a-z-]+\] now", masked(f"try {prefix}{TOKENS[1]} now"))


@pytest.mark.parametrize(
    "form",
    [
        "Das Passwort für den Server ist ¤.",
        "La contraseña del servidor es ¤",
        "I signed in as ana@example.org using ¤ today",
        "Use ¤ to log in to the router",
        "anytool -u deploy -p ¤ list",
        "anytool -u deploy -p¤ list",
        "page.getByLabel('Password').fill('¤')",
        "Temporary password for Ana:\n¤",
    ],
)
def test_a_password_is_known_by_its_looks_near_a_word_about_logging_in(form):
    for value in (*PASSWORDS[:4], "winter" + "_2031", "Blue-" + "Finch-604"):
        assert masked(form.replace("¤", value)) == form.replace("¤", "[masked-password]")


def test_a_random_token_needs_neither_label_nor_prefix():
    chance = random.Random(1)
    tokens = ["".join(chance.choices(string.ascii_letters + string.digits, k=40)) for _ in range(200)]
    assert sum(masked(f"try {token}.") == "try [masked-token]." for token in tokens) >= 194


@pytest.mark.parametrize(
    "form", ["integrity sha512-¤", "https://example.org/d/¤/edit", "request_id: ¤", 'ETag: W/"¤"', "build/¤.js"]
)
def test_a_random_id_hash_or_address_stays(form):
    text = form.replace("¤", TOKENS[1])
    assert masked(text) == text


def test_short_basic_credentials_and_passphrases():
    assert masked("Authorization: Basic " + "cm9vdDpwYXNz") == "Authorization: Basic [masked-authorization-header]"
    assert masked("passphrase: " + "purple otter sings loudly") == "passphrase: [masked-password]"
    assert masked("MAIL_PASSWORD=" + "abcd efgh ijkl mnop") == "MAIL_PASSWORD=[masked-password]"


@pytest.mark.parametrize("form", ["DB_PASSWORD=¤", "  password: ¤", '"password": "¤"', "the password is ¤ today"])
def test_brackets_and_dots_in_a_generated_password_are_not_code(form):
    for value in ("ZG.qC{!Oi" + "LE-<t7W", "B#oZO{e" + "b;f4", "x9(Kp&" + "2[mQ.z"):
        assert masked(form.replace("¤", value)) == form.replace("¤", "[masked-password]")


@pytest.mark.parametrize("form", ["DB_PASSWORD=¤", "  password: ¤", "password = ¤", "the password is ¤ today"])
def test_no_part_of_a_generated_password_with_quotes_stays(form):
    for value in ('k(9]x;Q,2{z&"p<', "a8`Kd'2;x#Lm", "Zx9&k=2;Lp,q)", "7h,n=Q;w[2.k}"):
        assert masked(form.replace("¤", value)) == form.replace("¤", "[masked-password]")


@pytest.mark.parametrize(
    "form",
    ['gpg --passphrase "¤" -d a.gpg', "BORG_PASSPHRASE='¤'", 'ssh-keygen -N "¤"', "curl -u 'me:¤' example.org"],
)
def test_a_quoted_sentence_in_a_command_is_a_passphrase(form):
    assert masked(form.replace("¤", "a long walk to the sea")) == form.replace("¤", "[masked-password]")


def test_a_credential_is_masked_where_the_text_repeats_it():
    assert TOKENS[1] not in masked(f"401 for {TOKENS[1]}.\nAPI_KEY={TOKENS[1]}")


def test_a_password_in_an_odbc_strings_braces():
    assert PASSWORDS[0] not in masked(f"Driver={{ODBC}};PWD={{{PASSWORDS[0]}}};")


def test_a_password_of_plain_words():
    assert masked("  password: " + "winter_garden_gate") == "  password: [masked-password]"


def test_a_key_of_a_mapping_is_a_label():
    data = {"password": 482913, "db": {"secret": "sword" + "fish"}, "max_tokens": 100000, "token": "${TOKEN}"}
    assert masked(data) == data | {"password": "[masked-password]", "db": {"secret": "[masked-secret]"}}


def test_lines_keep_their_numbers():
    edge = "RSA PRIVATE " + "KEY-----"
    pieces = [*cases(ANY_VALUE + GENERATED_VALUE + HARMLESS), f"-----BEGIN {edge}\n¤\n¤\n-----END {edge}"]
    chance = random.Random(1)
    for _ in range(20):
        text = "\nmarker\n".join([*chance.sample(pieces, 30), pieces[-1], ""]).replace("¤", TOKENS[1])
        before, after = ([line == "marker" for line in each.split("\n")] for each in (text, masked(text)))
        assert before == after and TOKENS[1] not in masked(text)


@pytest.mark.parametrize(
    ("form", "values"),
    [
        *((form, ["a1b", "abc", "123"]) for form in ("PASSWORD=¤", "export DB_PASS=¤")),
        *((form, ["a1b"]) for form in ("password: ¤", "psql --password ¤")),
        *((form, [*PASSWORDS, "QWZJKX" + "PLMNBV"]) for form in ("ERLANG_COOKIE=¤", "RELEASE_COOKIE: '¤'")),
        *((form, PASSWORDS[:3]) for form in ("SESSION_COOKIE=¤", "erl -setcookie ¤ -sname a")),
        *((form, TOKENS) for form in ("influx write -t ¤", "doctl auth init -t ¤", "codecov -f out.xml -t ¤")),
    ],
)
def test_short_passwords_cookies_and_token_flags(form, values):
    for value in values:
        assert re.sub(r"\[masked-[a-z-]+\]", "¤", masked(form.replace("¤", value))) == form


@pytest.mark.parametrize("text", ["secret: u32", "password = buf", "SESSION_COOKIE=sid", "fly -t main login"])
def test_their_look_alikes_stay(text):
    assert masked(text) == text
