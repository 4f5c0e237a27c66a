#!/usr/bin/env bash
# Makes the keys, the passwords and the servers' configuration that compose.yaml reads, in secrets/ beside this script.
set -euo pipefail
cd "$(dirname "$0")"

if [ -e secrets ]; then
    echo "$PWD/secrets is there already, and is left as it is: the data cannot be opened with new keys." >&2
    exit 0
fi

# Compose mounts each file with its own mode, and the containers have several users. So the files are readable, and
# the folder is what keeps this machine's other users out. It gets its name last, so that a failure leaves none.
draft="$(mktemp -d "$PWD/secrets.XXXXXX")"
trap 'rm -rf "$draft"' EXIT
cd "$draft"
umask 022

openssl rand -base64 32 >vault-key
openssl rand -base64 32 >audit-keys
openssl rand -hex 24 >postgres-password

for role in owner api worker audit; do
    password="$(openssl rand -hex 24)"
    echo "CREATE ROLE remit_$role LOGIN PASSWORD '$password';" >>roles.sql
    echo "postgres://remit_$role:$password@postgres:5432/remit?sslmode=disable" >"$role-database-url"
done
cat >>roles.sql <<EOF
CREATE DATABASE remit OWNER remit_owner ENCODING 'UTF8' TEMPLATE template0;
REVOKE ALL ON DATABASE remit FROM PUBLIC;
GRANT CONNECT ON DATABASE remit TO remit_api, remit_worker, remit_audit;
EOF

printf 'include permissions.conf\njetstream {}\nauthorization {\n  users: [\n' >nats.conf
for service in api worker audit; do
    password="$(openssl rand -hex 24)"
    echo "    { user: $service, password: \"$password\", permissions: \$REMIT_$(tr a-z A-Z <<<"$service") }" >>nats.conf
    echo "nats://$service:$password@nats:4222" >"$service-nats-url"
done
printf '  ]\n}\n' >>nats.conf

password="$(openssl rand -hex 24)"
cat >redis.conf <<EOF
save ""
user default off
user remit on >$password ~remit:* +@connection +evalsha +script|load +time +get +set
EOF
echo "redis://remit:$password@redis:6379" >redis-url

cd ..
mv "$draft" secrets
echo "Made $PWD/secrets. Keep copies of vault-key and audit-keys away from the database's backups." >&2
