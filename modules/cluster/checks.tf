# A variable's validation cannot use locals made from that variable, so a rule that names the offending entry would be
# written twice. The checks-*.tf files state each rule once, as the sentences that it has to complain of.
#
# Inputs are judged apart, so that a value unknown until apply delays only its own check. No sentence holds a password
# or key, and Terraform would hide one made from a sensitive value: hence nonsensitive.
resource "terraform_data" "checks" {
  lifecycle {
    precondition {
      condition     = length(local.name_problems) == 0
      error_message = nonsensitive(join("\n", local.name_problems))
    }
    precondition {
      condition     = length(local.database_problems) == 0
      error_message = nonsensitive(join("\n", local.database_problems))
    }
    precondition {
      condition     = length(local.role_problems) == 0
      error_message = nonsensitive(join("\n", local.role_problems))
    }
    precondition {
      condition     = length(local.password_problems) == 0
      error_message = nonsensitive(join("\n", local.password_problems))
    }
    precondition {
      condition     = length(local.setting_problems) == 0
      error_message = nonsensitive(join("\n", local.setting_problems))
    }
    precondition {
      condition     = length(local.notification_problems) == 0
      error_message = nonsensitive(join("\n", local.notification_problems))
    }
    precondition {
      condition     = length(local.credential_problems) == 0
      error_message = nonsensitive(join("\n", local.credential_problems))
    }
    precondition {
      condition     = length(local.backup_problems) == 0
      error_message = nonsensitive(join("\n", local.backup_problems))
    }
    precondition {
      condition     = length(local.foreign_problems) == 0
      error_message = nonsensitive(join("\n", local.foreign_problems))
    }
    precondition {
      condition     = length(local.import_problems) == 0
      error_message = nonsensitive(join("\n", local.import_problems))
    }
    precondition {
      condition     = length(local.cidr_problems) == 0
      error_message = nonsensitive(join("\n", local.cidr_problems))
    }
    precondition {
      condition     = length(local.ssh_key_problems) == 0
      error_message = nonsensitive(join("\n", local.ssh_key_problems))
    }
    precondition {
      condition     = length(local.machine_problems) == 0
      error_message = nonsensitive(join("\n", local.machine_problems))
    }
    precondition {
      condition     = length(local.replica_problems) == 0
      error_message = nonsensitive(join("\n", local.replica_problems))
    }
  }
}
