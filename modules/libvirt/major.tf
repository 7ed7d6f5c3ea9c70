locals {
  # Null for an image that has been parted from its package list. The agent then refuses foreign data.
  image_major = try(regex("(?m)^postgresql-([0-9]+)\\s", file("${dirname(var.image)}/packages.txt"))[0], null)
}

# The version that the data was made with.
resource "terraform_data" "major" {
  input            = local.image_major
  triggers_replace = terraform_data.network.id

  lifecycle {
    ignore_changes = [input]

    postcondition {
      condition     = length(distinct(compact([self.input, local.image_major]))) <= 1
      error_message = "image has PostgreSQL ${coalesce(local.image_major, "?")}, and this cluster's data is from ${coalesce(self.input, "?")}. Use an image with that version: pgkeel does not upgrade data in place. A second cluster can import it."
    }
  }
}
