"""A project with Django's own applications and one more, and no setting that minds a pooler."""

import os

from psycopg.conninfo import conninfo_to_dict

login = conninfo_to_dict(os.environ["DATABASE_URL"])
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": login.pop("dbname"),
        **{name.upper(): login.pop(name) for name in ("host", "port", "user", "password")},
        "OPTIONS": login,
    }
}
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions", "shop"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
SECRET_KEY = "for tests"
TIME_ZONE = "Europe/Paris"
