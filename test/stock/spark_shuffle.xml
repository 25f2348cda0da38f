<?xml version="1.0" encoding="UTF-8"?>
<!-- Spark's YarnShuffleService and what it needs. The Python package that spark.txt pins leaves it out. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>bobbin</groupId>
  <artifactId>spark-shuffle</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <properties>
    <spark.version>3.5.5</spark.version>
    <!-- The NodeManager has these, and Netty refuses to load one of two native libraries. -->
    <excludeGroupIds>io.netty,org.slf4j,org.apache.logging.log4j</excludeGroupIds>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-network-yarn_2.12</artifactId>
      <version>${spark.version}</version>
    </dependency>
    <dependency>
      <!-- The other's pom leaves it out. -->
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-network-shuffle_2.12</artifactId>
      <version>${spark.version}</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
      </plugin>
    </plugins>
  </build>
</project>
