from django.contrib.auth.models import User
from django.db import IntegrityError, connection, transaction
from django.test import TestCase, TransactionTestCase

from shop.models import Order


class InATransaction(TestCase):
    def setUp(self):
        self.order = Order.objects.create(customer=User.objects.create(username="first"), number=1, lines=["tea"])

    def test_a_savepoint_takes_a_failure_back(self):
        with self.assertRaises(IntegrityError), transaction.atomic():
            Order.objects.create(customer=self.order.customer, number=1)
        self.assertEqual(Order.objects.select_for_update().get().lines, ["tea"])

    def test_a_cursor_on_the_server(self):
        self.assertEqual(list(Order.objects.iterator(chunk_size=1)), [self.order])


class WithCommits(TransactionTestCase):
    reset_sequences = True

    def test_a_commit_outlasts_its_connection(self):
        User.objects.create(username="first")
        connection.close()
        self.assertEqual(User.objects.get().pk, 1)
