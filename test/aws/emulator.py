"""moto's server, with one fix: as on EC2, a terminated instance lets go of its network interfaces."""

from moto import server
from moto.ec2.models.instances import Instance

terminate = Instance.terminate


def terminate_and_release(instance):
    previous_state = terminate(instance)
    for interface in instance.nics.values():
        interface.instance = interface.attachment_id = interface.attach_time = None
        interface.status = "available"
    return previous_state


Instance.terminate = terminate_and_release
server.main()
