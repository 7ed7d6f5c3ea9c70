packer {
  required_version = ">= 1.9.5"
}

locals {
  as_root = "sudo env {{ .Vars }} bash {{ .Path }}"

  # Which builds take which steps. The AMI takes them all in one run.
  base_steps  = ["null.base", "amazon-ebs.ami"]
  vm_steps    = ["null.vm", "amazon-ebs.ami"]
  final_steps = ["null.container", "null.qcow2", "amazon-ebs.ami"]

  apt_environment = {
    DEBIAN_FRONTEND = "noninteractive"
    LC_ALL          = "C.UTF-8"
    http_proxy      = var.http_proxy
    no_proxy        = var.no_proxy
  }
}

build {
  dynamic "source" {
    for_each = local.stages
    labels   = [local.source]

    content {
      name = source.value
    }
  }

  provisioner "shell" {
    only            = ["amazon-ebs.ami"]
    execute_command = local.as_root
    env             = local.apt_environment
    script          = "${local.images}/provision/ami/adopt-debian.sh"
  }

  provisioner "file" {
    only        = local.base_steps
    sources     = ["${local.images}/files", "${local.images}/library"]
    destination = "/tmp/"
  }

  provisioner "file" {
    only        = local.base_steps
    source      = coalesce(var.extra_script, "/dev/null")
    destination = "/tmp/extra-script"
  }

  provisioner "file" {
    only        = local.base_steps
    source      = "${var.work_dir}/site.tar"
    destination = "/tmp/"
    generated   = true
  }

  provisioner "shell" {
    only            = local.base_steps
    execute_command = local.as_root
    env = merge(local.apt_environment, {
      POSTGRESQL_MAJOR = var.postgresql_major
      EXTRA_PACKAGES   = join(" ", concat([for name in var.extensions : "postgresql-${var.postgresql_major}-${local.extension_packages[lower(name)]}"], var.extra_packages))
    })
    scripts = [
      "${local.images}/provision/base/take-site-files.sh",
      "${local.images}/provision/base/install-packages.sh",
      "${local.images}/provision/base/build-library.sh",
      "${local.images}/provision/base/configure-units.sh",
      "${local.images}/provision/base/install-extras.sh",
      "${local.images}/provision/base/clean-apt.sh",
    ]
  }

  provisioner "shell" {
    only            = local.vm_steps
    execute_command = local.as_root
    env             = local.apt_environment
    script          = "${local.images}/provision/vm/install-chrony.sh"
  }

  provisioner "shell" {
    only            = ["null.vm"]
    execute_command = local.as_root
    env             = local.apt_environment
    script          = "${local.images}/provision/vm/make-bootable.sh"
  }

  provisioner "shell" {
    only            = ["amazon-ebs.ami"]
    execute_command = local.as_root
    script          = "${local.images}/provision/ami/use-ec2.sh"
  }

  provisioner "shell" {
    only            = local.vm_steps
    execute_command = local.as_root
    script          = "${local.images}/provision/base/clean-apt.sh"
  }

  provisioner "file" {
    only        = local.final_steps
    sources     = ["${var.work_dir}/pgkeel", "${var.work_dir}/overlay.tar"]
    destination = "/tmp/"
    generated   = true
  }

  provisioner "shell" {
    only            = local.final_steps
    execute_command = local.as_root
    env = {
      IMAGE      = source.name
      HAS_EXTRAS = length(concat(var.extra_packages, var.package_files)) > 0 || var.extra_script != ""
    }
    scripts = [
      "${local.images}/provision/final/install-agent.sh",
      "${local.images}/provision/final/remove-identity.sh",
      "${local.images}/provision/final/verify.sh",
    ]
  }

  provisioner "file" {
    only        = local.final_steps
    direction   = "download"
    source      = "/usr/share/pgkeel/packages.txt"
    destination = "${var.work_dir}/packages.txt"
  }
}
