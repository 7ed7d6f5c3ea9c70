from django.db import models


class Order(models.Model):
    customer = models.ForeignKey("auth.User", on_delete=models.CASCADE)
    number = models.IntegerField(unique=True)
    lines = models.JSONField(default=list)
