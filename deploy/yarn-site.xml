<?xml version="1.0"?>
<configuration>
  <property><name>bobbin.state.dir</name><value>/var/lib/bobbin</value></property>
  <property><name>yarn.nodemanager.local-dirs</name><value>/var/cache/bobbin</value></property>
  <property><name>yarn.nodemanager.log-dirs</name><value>/var/log/bobbin</value></property>
</configuration>
